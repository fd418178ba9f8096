"""Every decision about an outage, as pure functions that are handed the time.

reports    counts a batch on its incident      triage     finds the outage that it belongs to
culprit    whose fault is it?                  evidence   is it there, and is it healed?
judge      picks the symptom and the rung      planning   says who must approve it
admission  may it run now?                     rungs      its steps, undos and `finally`
outcomes   what an attempt's result means      rechecks   recoveries and relapses
paging     who must know?                      states     the only writer of a status
standing   how it stands, in a word            grounds    who is blamed, and why
"""
