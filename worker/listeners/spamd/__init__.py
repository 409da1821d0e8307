"""A listener that speaks SpamAssassin's spamd protocol, for spamc, Exim and milters."""
