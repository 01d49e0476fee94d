"""How each data set is cleaned: plain pandas, from frame to frame."""
