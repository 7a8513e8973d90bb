"""The sub-steps of the queue's job. They keep it safe, whatever `policies.queue` chooses."""
