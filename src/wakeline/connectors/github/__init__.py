"""GitHub: webhooks, and polling for a repository that cannot reach Wakeline."""
