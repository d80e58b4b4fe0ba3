package ec2

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	api "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/cloud/cloudtest"
	"github.com/muster/muster/cloud/ec2/ec2test"
	"github.com/muster/muster/events"
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, func(t *testing.T) cloudtest.Provider {
		f := newFixture(t)
		return cloudtest.Provider{Open: func() cloud.Driver { return f.open() }, Type: f.config.InstanceTypes[0]}
	})
}

func TestListReadsEveryPage(t *testing.T) {
	f := newFixture(t)
	d := f.open()
	for i := range 3 {
		launch := f.launch()
		launch.Instance = events.InstanceID(fmt.Sprint("i-", i))
		f.create(d, launch)
	}
	before := len(f.Calls("DescribeInstances"))
	f.Intercept("DescribeInstances", func(call *ec2test.Call) { call.Params.Set("MaxResults", "1") })
	machines, err := d.List(t.Context(), f.cluster)
	must(t, err)
	equal(t, "machines", len(machines), 3)
	equal(t, "pages", len(f.Calls("DescribeInstances"))-before, 3)
}

func TestThrottlingKeepsItsClassInEveryMethod(t *testing.T) {
	f := newFixture(t)
	d := f.open()
	f.Intercept("DescribeInstances", func(call *ec2test.Call) { call.Refuse(http.StatusServiceUnavailable, "RequestLimitExceeded") })
	_, createErr := d.Create(t.Context(), f.launch())
	_, listErr := d.List(t.Context(), f.cluster)
	for _, err := range []error{createErr, listErr, d.Destroy(t.Context(), f.cluster, cloud.Machine{Instance: "i-1"})} {
		equal(t, "class", cloud.Classify(err).Class, events.CauseThrottled)
	}
	equal(t, "launches with no listing to go by", len(f.Launched()), 0)
}

func TestDestroyWaitsUntilTheMachineIsTerminated(t *testing.T) {
	f := newFixture(t)
	d := f.open()
	machine := f.create(d, f.launch())
	shuttingDown := func(call *ec2test.Call) {
		call.Forward()
		call.Reply = bytes.ReplaceAll(call.Reply, []byte("<name>terminated<"), []byte("<name>shutting-down<"))
	}
	before := len(f.Calls("DescribeInstances"))
	f.Intercept("TerminateInstances", shuttingDown)
	f.Intercept("DescribeInstances", first(3, shuttingDown))
	must(t, d.Destroy(t.Context(), f.cluster, machine))
	equal(t, "listings until one showed it terminated", len(f.Calls("DescribeInstances"))-before, 4)
}

func TestDestroyFailsWhenTerminationIsRefused(t *testing.T) {
	f := newFixture(t)
	d := f.open()
	machine := f.create(d, f.launch())
	f.Intercept("TerminateInstances", refuse("UnauthorizedOperation"))
	equal(t, "error", fmt.Sprint(d.Destroy(t.Context(), f.cluster, machine)), "terminating i-1: UnauthorizedOperation: injected")
}

func TestDestroyReachesAMachineThatIsNotListedYet(t *testing.T) {
	for _, process := range []string{"the same process", "another process"} {
		t.Run(process, func(t *testing.T) {
			f := newFixture(t)
			f.config.EC2.ListingLag = longLag
			d := f.open()
			f.lagFor(3)
			f.create(d, f.launch())
			if process == "another process" {
				d = f.open()
			}
			f.Intercept("TerminateInstances", first(1, refuse("InvalidInstanceID.NotFound")))
			must(t, d.Destroy(t.Context(), f.cluster, cloud.Machine{Instance: "i-1"}))
			equal(t, "live machines", len(f.Live()), 0)
		})
	}
}

func TestDestroyLeavesAMachineWithoutTheTag(t *testing.T) {
	f := newFixture(t)
	stranger, err := f.Direct.RunInstances(t.Context(), &api.RunInstancesInput{ImageId: &f.Image, MinCount: new(int32(1)), MaxCount: new(int32(1))})
	must(t, err)
	must(t, f.open().Destroy(t.Context(), f.cluster, cloud.Machine{Instance: "i-1", ProviderID: *stranger.Instances[0].InstanceId}))
	equal(t, "calls to terminate", len(f.Calls("TerminateInstances")), 0)
}

func TestDestroyByProviderIDLeavesTheInstancesOtherMachine(t *testing.T) {
	f := newFixture(t)
	catchUp := f.Lag()
	kept := f.create(f.open(), f.launch())
	d := f.open()
	double := f.create(d, f.launch())
	catchUp()
	must(t, d.Destroy(t.Context(), f.cluster, double))
	listed, err := d.List(t.Context(), f.cluster)
	must(t, err)
	equal(t, "machines", fmt.Sprint(listed), fmt.Sprint([]cloud.Machine{kept}))
}
