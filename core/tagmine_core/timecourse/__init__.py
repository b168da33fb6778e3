"""The stages of time-course clustering, after Amato et al. 2006."""
