"""SM-UCRL: learning a POMDP while acting in it."""
