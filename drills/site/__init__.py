"""An ordinary web site, eighteen ordinary outages, and Lazarus beside Monit."""
