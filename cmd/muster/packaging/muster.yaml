# The dispatcher's configuration: see /usr/share/doc/muster/docs/configuration.md.
# After a change: systemctl reload muster
driver: local
