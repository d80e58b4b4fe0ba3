#!/bin/sh
# Serves the Docker API at DIR/engine.sock from a Podman that keeps everything in DIR.
# It has one image, localhost/busybox, made from this machine's static busybox.
#
# Usage: engine.sh DIR [clean]
set -eu
dir=$1
cd "$dir" # Podman leaves a file named oom where it runs.
export CONTAINERS_CONF="$dir/containers.conf" CONTAINERS_REGISTRIES_CONF="$dir/registries.conf"
set -- "${2:-serve}" podman --root "$dir/root" --runroot "$dir/run" --tmpdir "$dir/tmp" --storage-driver vfs
action=$1
shift

if [ "$action" = clean ]; then
	exec "$@" rm --all --force --time 0
fi

if [ ! -e "$CONTAINERS_CONF" ]; then
	cat >"$CONTAINERS_CONF" <<-END
		[containers]
		default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
		[engine]
		runtime = "runc"
		cgroup_manager = "cgroupfs"
		events_logger = "none"
		[network]
		network_config_dir = "$dir/networks"
	END
	printf '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n' >"$CONTAINERS_REGISTRIES_CONF"
	mkdir -p "$dir/image/bin" "$dir/image/home"
	cp "$(command -v busybox)" "$dir/image/bin/busybox"
	for applet in $(busybox --list); do
		[ "$applet" = busybox ] || ln -s busybox "$dir/image/bin/$applet"
	done
	tar -C "$dir/image" -cf "$dir/layer.tar" .
	"$@" import --quiet --change 'ENV PATH=/bin' --change 'WORKDIR /home' \
		--change 'ENTRYPOINT ["false"]' "$dir/layer.tar" localhost/busybox >/dev/null
fi
exec "$@" system service --time 0 "unix://$dir/engine.sock"
