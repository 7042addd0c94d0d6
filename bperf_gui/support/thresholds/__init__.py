"""Every threshold that a finding rests on, each with its reason."""
