"""Facts: what cost money, GPU time or a person's time, and which of them a run used."""
