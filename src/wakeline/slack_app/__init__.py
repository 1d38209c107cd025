"""What Slack sends, over Socket Mode: presses, forms and mentions."""
