#!/bin/sh
# Runs the Muster agent. However this script ends, the machine powers off, which terminates it.
set -eu
umask 022
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
trap 'poweroff' EXIT
say() { echo "muster: $*" >&2; }

# User data runs only at the first boot, so a machine that reboots has no agent.
mkdir -p /var/lib/cloud/scripts/per-boot
printf '#!/bin/sh\npoweroff\n' >/var/lib/cloud/scripts/per-boot/muster
chmod 755 /var/lib/cloud/scripts/per-boot/muster

home=/var/lib/muster
binary=/usr/local/bin/muster
mkdir -p "$home" /usr/local/bin
(umask 077 && printf '%s\n' {{quote .Credential}} >"$home/credential")
{{- if .Authority}}
printf '%s\n' {{quote .Authority}} >"$home/authority.pem"
{{- end}}

deadline=$(($(date +%s) + {{.FetchSeconds}}))
until curl -fsS --connect-timeout 10 --speed-limit 1024 --speed-time 30 {{if .Authority}}--cacert "$home/authority.pem" {{end}}-o "$home/download" {{quote .URL}}; do
	if [ "$(date +%s)" -ge "$deadline" ]; then
		say "could not fetch the agent from the dispatcher"
		exit 1
	fi
	sleep 2
done
if ! echo "{{.Digest}}  $home/download" | sha256sum -c - >/dev/null; then
	say "the agent that was fetched has the wrong SHA-256"
	exit 1
fi
chmod 755 "$home/download"
mv "$home/download" "$binary"

id {{quote .User}} >/dev/null 2>&1 || useradd --system --create-home --user-group {{quote .User}}
{{- if .Setup}}

printf '%s\n' {{quote .Setup}} >"$home/setup"
if ! sh -e "$home/setup"; then
	say "ec2.setup failed"
	exit 1
fi
{{- end}}

set -- "$binary" agent --state="$home/agent" --credential="$home/credential"{{range .Flags}} {{quote .}}{{end}}
{{- if .Spot}}
if [ "${AWS_EC2_METADATA_DISABLED:-}" != true ]; then
	set -- "$@" --spot-endpoint="${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}"
fi
{{- end}}
# To limit the memory of jobs, the agent needs a cgroup to itself.
if [ -d /run/systemd/system ]; then
	set -- systemd-run --unit=muster-agent --wait --collect --property=Delegate=yes --property=KillMode=mixed --property=TasksMax=infinity "$@"
fi

# The agent exits with 0 when it is dismissed, is refused, or gives up on the dispatcher.
crashes=0
began=$(date +%s)
until "$@"; do
	say "the agent exited with status $?"
	[ $(($(date +%s) - began)) -lt 60 ] || crashes=0
	crashes=$((crashes + 1))
	[ "$crashes" -lt 5 ] || exit 1
	sleep 1
	began=$(date +%s)
done
