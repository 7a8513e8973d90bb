"""One pure step function per kind of job, and the sub-steps that they share."""
