//! What starts a workflow's handlers: time, folders, webhooks, polling and other runs.
