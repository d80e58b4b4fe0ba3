package ec2

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	api "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/cloud/ec2/ec2test"
	"github.com/muster/muster/events"
)

func TestLaunchCarriesTheConfiguration(t *testing.T) {
	f := newFixture(t)
	c := &f.config.EC2
	c.Subnets, c.SecurityGroups = f.Subnets(1), []string{"sg-1", "sg-2"}
	c.InstanceProfile, c.KeyPair, c.Tags = "workers", "lab", map[string]string{"team": "genomics"}
	f.config.InstanceTypes = []events.InstanceType{
		{Name: "cheap", Machine: events.Machine{ProviderType: f.Type, Spot: true, Resources: events.Resources{Disk: 100*events.GiB + 1}}},
	}
	f.Intercept("RunInstances", func(call *ec2test.Call) {
		// The account has none of these.
		for _, key := range []string{"SecurityGroupId.1", "SecurityGroupId.2", "IamInstanceProfile.Name", "KeyName"} {
			call.Params.Del(key)
		}
	})
	images, err := f.Direct.DescribeImages(t.Context(), &api.DescribeImagesInput{ImageIds: []string{f.Image}})
	must(t, err)
	image := images.Images[0]

	machine := f.create(f.open(), f.launch())
	call := f.Calls("RunInstances")[0]
	for key, want := range map[string]string{
		"ImageId": f.Image, "InstanceType": f.Type, "SubnetId": c.Subnets[0], "SecurityGroupId.2": "sg-2",
		"IamInstanceProfile.Name": "workers", "KeyName": "lab", "TagSpecification.2.ResourceType": "volume",

		"MetadataOptions.HttpTokens":                         "required",
		"MetadataOptions.HttpPutResponseHopLimit":            "1",
		"InstanceInitiatedShutdownBehavior":                  "terminate",
		"InstanceMarketOptions.MarketType":                   "spot",
		"InstanceMarketOptions.SpotOptions.SpotInstanceType": "one-time",
		"BlockDeviceMapping.1.DeviceName":                    *image.RootDeviceName,
		"BlockDeviceMapping.1.Ebs.VolumeSize":                fmt.Sprint(*image.BlockDeviceMappings[0].Ebs.VolumeSize + 101),
		"BlockDeviceMapping.1.Ebs.DeleteOnTermination":       "true",
	} {
		equal(t, key, call.Get(key), want)
	}
	equal(t, "length of the client token", len(call.Get("ClientToken")), 64)
	tags := map[string]string{}
	for _, tag := range f.Describe(machine.ProviderID).Tags {
		tags[*tag.Key] = *tag.Value
	}
	equal(t, "tags", fmt.Sprint(tags), "map[Name:muster i-1 muster:cluster:"+f.cluster+" muster:instance:i-1 team:genomics]")
}

func TestRefusalsHaveTheirClass(t *testing.T) {
	f := newFixture(t)
	f.config.EC2.Subnets = f.Subnets(2)
	d := f.open()
	for _, want := range []struct {
		code   string
		status int
		class  events.Cause
		group  bool
		calls  int
	}{
		{"InstanceLimitExceeded", 400, events.CauseQuota, false, 1},
		{"InsufficientAddressCapacity", 500, events.CauseQuota, false, 1},
		{"VcpuLimitExceeded", 400, events.CauseQuota, true, 1},
		{"MaxSpotInstanceCountExceeded", 400, events.CauseQuota, true, 1},
		{"InsufficientInstanceCapacity", 500, events.CauseCapacity, false, 2},
		{"Unsupported", 400, events.CauseCapacity, false, 2},
		{"InsufficientFreeAddressesInSubnet", 400, events.CauseCapacity, false, 2},
		{"SpotMaxPriceTooLow", 400, events.CauseCapacity, false, 2},
		{"RequestLimitExceeded", 503, events.CauseThrottled, false, 1},
		{"EC2ThrottledException", 400, events.CauseThrottled, false, 1},
		{"UnauthorizedOperation", 403, events.CauseError, false, 1},
		{"InternalError", 500, events.CauseError, false, launchTries},
	} {
		before := len(f.Calls("RunInstances"))
		f.Intercept("RunInstances", func(call *ec2test.Call) { call.Refuse(want.status, want.code) })
		_, err := d.Create(t.Context(), f.launch())
		equal(t, "refusal", *cloud.Classify(err), cloud.Refusal{Class: want.class, Group: want.group, Message: want.code + ": injected"})
		equal(t, "calls for "+want.code, len(f.Calls("RunInstances"))-before, want.calls)
	}
}

func TestSubnetsAreTriedInOrderEachWithItsOwnToken(t *testing.T) {
	f := newFixture(t)
	f.config.EC2.Subnets = f.Subnets(4)
	f.Intercept("RunInstances", first(2, refuse("InsufficientFreeAddressesInSubnet")))
	machine := f.create(f.open(), f.launch())
	f.onlyEver(machine)
	equal(t, "subnet", *f.Describe(machine.ProviderID).SubnetId, f.config.EC2.Subnets[2])
	tokens := map[string]bool{}
	for _, call := range f.Calls("RunInstances") {
		tokens[call.Get("ClientToken")] = true
	}
	equal(t, "distinct tokens", len(tokens), 3)
}

func TestALostReplyStartsNoSecondMachine(t *testing.T) {
	for name, lose := range map[string]func(*ec2test.Call){
		"connection closed": (*ec2test.Call).Drop,
		"server error":      func(call *ec2test.Call) { call.Refuse(http.StatusServiceUnavailable, "Unavailable") },
		"reply cut short":   func(call *ec2test.Call) { call.Reply = call.Reply[:200] },
		"token used before": refuse("IdempotentParameterMismatch"),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			t.Setenv("AWS_MAX_ATTEMPTS", "3")
			f.config.EC2.ListingLag, f.config.EC2.Subnets = longLag, f.Subnets(2)
			f.lagFor(3)
			f.Intercept("RunInstances", first(1, func(call *ec2test.Call) {
				call.Forward()
				lose(call)
			}))
			f.onlyEver(f.create(f.open(), f.launch()))
		})
	}
}

func TestALostRequestIsSentAgainUnchanged(t *testing.T) {
	f := newFixture(t)
	f.config.EC2.Tags = map[string]string{"a": "1", "b": "2", "c": "3"}
	f.Intercept("RunInstances", first(launchTries, (*ec2test.Call).Drop))
	if _, err := f.open().Create(t.Context(), f.launch()); err == nil {
		t.Fatal("Create succeeded with every request lost")
	}
	f.onlyEver(f.create(f.open(), f.launch()))
	calls := f.Calls("RunInstances")
	for _, call := range calls {
		equal(t, "parameters", call.Encode(), calls[0].Encode())
	}
}

func TestARepeatWaitsOutALaggingListingRatherThanTryAnotherSubnet(t *testing.T) {
	f := newFixture(t)
	f.config.EC2.ListingLag, f.config.EC2.Subnets = longLag, f.Subnets(2)
	f.lagFor(3)
	f.Intercept("RunInstances", first(1, refuse("InsufficientInstanceCapacity")))
	launch := f.launch()
	f.create(f.open(), launch)
	launch.Repeat = true
	f.onlyEver(f.create(f.open(), launch))
}

func TestARepeatInOneProcessNeedsNoListing(t *testing.T) {
	f := newFixture(t)
	d := f.open()
	f.Lag()
	f.create(d, f.launch())
	f.onlyEver(f.create(d, f.launch()))
}

func TestALateRepeatDoesNotReviveADestroyedInstance(t *testing.T) {
	f := newFixture(t)
	d := f.open()
	must(t, d.Destroy(t.Context(), f.cluster, f.create(d, f.launch())))
	f.onlyEver(f.create(f.open(), f.launch()))
}

func TestUserDataPastTheLimitIsRefusedBeforeAnyLaunch(t *testing.T) {
	f := newFixture(t)
	f.config.Agent.AllowMounts = []string{"/" + strings.Repeat("x", maxUserData)}
	if _, err := f.open().Create(t.Context(), f.launch()); !strings.Contains(fmt.Sprint(err), "agent.allow_mounts") {
		t.Errorf("got %v, want an error that names the setting", err)
	}
	equal(t, "launches", len(f.Calls("RunInstances")), 0)
}
