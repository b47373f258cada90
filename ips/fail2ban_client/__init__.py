"""Answers the commands of `fail2ban-client`, in the layout that scripts parse."""
