package cgroup

import "testing"

func TestTheCallersGroupIsFound(t *testing.T) {
	const (
		unified = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
		hybrid  = "46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n" +
			"37 36 0:33 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n" +
			"39 36 0:35 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n" +
			"40 36 0:36 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
		hybridGroups = "4:memory:/box/inner\n3:cpuset:/set\n2:cpu,cpuacct:/a:b\n0::/other\n"
	)
	for _, c := range []struct {
		controller, groups, mounts string
		want                       Group
	}{
		{"memory", "0::/system.slice/muster.service\n", unified, Group{"/sys/fs/cgroup/system.slice/muster.service", true}},
		{"cpu", "0::/\n", unified, Group{"/sys/fs/cgroup", true}},
		{"memory", hybridGroups, hybrid, Group{Dir: "/sys/fs/cgroup/memory/inner"}},
		{"cpu", hybridGroups, hybrid, Group{Dir: "/sys/fs/cgroup/cpu,cpuacct/a:b"}},
		{"memory", "4:memory:/outside\n", hybrid, Group{}},
		{"memory", "", "", Group{}},
	} {
		got, _, err := locate(c.controller, c.groups, c.mounts)
		if (err != nil) != (c.want == Group{}) || got != c.want {
			t.Errorf("%s in %q: got %v, %v, want %v", c.controller, c.groups, got, err, c.want)
		}
	}
}
