"""Model review: what its sessions return, and how that is scored."""
