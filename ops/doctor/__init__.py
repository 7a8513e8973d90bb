"""`cardcrew doctor` and `health`: trying each real thing."""
