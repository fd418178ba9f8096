"""Pure decisions about an outage: whose fault, is it there, is it healed, who must know."""
