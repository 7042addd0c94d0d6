"""What the indicators share to fill a finding's fields. The other folders here only work out figures."""
