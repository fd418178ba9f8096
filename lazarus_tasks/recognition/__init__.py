"""Pure decisions about reports: redaction, fingerprints, signatures, rates and insanity."""
