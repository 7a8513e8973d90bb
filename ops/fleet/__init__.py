"""`cardcrew fleet`, `pause` and `resume`: running workers for months."""
