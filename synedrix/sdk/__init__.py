"""All that users' code touches. It reaches the control plane only through `port`, and knows no store."""
