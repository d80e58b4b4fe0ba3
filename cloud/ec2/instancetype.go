package ec2

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/muster/muster/events"
)

// platform is what the machines of one architecture boot and run.
type platform struct {
	image      string
	rootDevice string
	// rootSize is that of the image's own root volume, in GiB.
	rootSize int32
	// digest is the SHA-256 of the binary, in hex.
	digest string
}

// architectures maps EC2's names to Go's.
var architectures = map[types.ArchitectureType]string{
	types.ArchitectureTypeX8664: "amd64",
	types.ArchitectureTypeArm64: "arm64",
}

// completeTypes fills in c's types, and finds the platform of each.
func (s *settings) completeTypes(ctx context.Context, c *events.Config, served *binaries) error {
	for i := range c.InstanceTypes {
		c.InstanceTypes[i].ProviderType = providerType(&c.InstanceTypes[i])
	}
	described, err := s.describeTypes(ctx, c.InstanceTypes)
	if err != nil {
		return err
	}
	byArchitecture := map[string]platform{}
	for i := range c.InstanceTypes {
		t := &c.InstanceTypes[i]
		info, ok := described[t.ProviderType]
		if !ok {
			return invalid("instance type %s: %s has no type %q", t.Name, c.EC2.Region, t.ProviderType)
		}
		if t.Spot && !slices.Contains(info.SupportedUsageClasses, types.UsageClassTypeSpot) {
			return invalid("instance type %s: %s is not offered as spot", t.Name, t.ProviderType)
		}
		fill(t, &info)
		architecture := architectureOf(&info)
		if architecture == "" {
			return invalid("instance type %s: %s is neither amd64 nor arm64, so there is no agent for it", t.Name, t.ProviderType)
		}
		if _, ok := byArchitecture[architecture]; !ok {
			if byArchitecture[architecture], err = s.findPlatform(ctx, &c.EC2, architecture, served); err != nil {
				return fmt.Errorf("instance type %s is %s: %w", t.Name, architecture, err)
			}
		}
		s.platforms[t.ProviderType] = byArchitecture[architecture]
	}
	return nil
}

func providerType(t *events.InstanceType) string { return cmp.Or(t.ProviderType, t.Name) }

func (s *settings) describeTypes(ctx context.Context, configured []events.InstanceType) (map[string]types.InstanceTypeInfo, error) {
	const mostPerCall = 100
	names := make([]types.InstanceType, len(configured))
	for i := range configured {
		names[i] = types.InstanceType(configured[i].ProviderType)
	}
	slices.Sort(names)
	described := map[string]types.InstanceTypeInfo{}
	for chunk := range slices.Chunk(slices.Compact(names), mostPerCall) {
		pages := api.NewDescribeInstanceTypesPaginator(s.client, &api.DescribeInstanceTypesInput{InstanceTypes: chunk})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, lookupError("instance_types: looking up each provider_type, which defaults to the name", err)
			}
			for _, info := range page.InstanceTypes {
				described[string(info.InstanceType)] = info
			}
		}
	}
	return described, nil
}

// fill sets what the configuration left out of t.
func fill(t *events.InstanceType, info *types.InstanceTypeInfo) {
	if t.CPUs == 0 && info.VCpuInfo != nil {
		t.CPUs = events.CPUs(aws.ToInt32(info.VCpuInfo.DefaultVCpus)) * events.CPU
	}
	if t.Memory == 0 && info.MemoryInfo != nil {
		t.Memory = events.Bytes(aws.ToInt64(info.MemoryInfo.SizeInMiB)) * events.MiB
	}
	if t.GPUs == 0 && info.GpuInfo != nil {
		for _, gpu := range info.GpuInfo.Gpus {
			t.GPUs += int(aws.ToInt32(gpu.Count))
		}
	}
	t.Disk = cmp.Or(t.Disk, defaultDisk)
	t.QuotaGroup = cmp.Or(t.QuotaGroup, quotaGroup(t.ProviderType, t.Spot))
}

func architectureOf(info *types.InstanceTypeInfo) string {
	if info.ProcessorInfo == nil {
		return ""
	}
	for _, supported := range info.ProcessorInfo.SupportedArchitectures {
		if architecture, ok := architectures[supported]; ok {
			return architecture
		}
	}
	return ""
}

// quotaGroup names the vCPU quota that a type counts against. EC2 keeps one for
// each group of families in each market.
func quotaGroup(providerType string, spot bool) string {
	family := providerType
	if end := strings.IndexAny(providerType, "0123456789-."); end >= 0 {
		family = providerType[:end]
	}
	switch family {
	case "a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z":
		family = "standard"
	case "g", "gr", "vt":
		family = "g-and-vt"
	case "u":
		family = "high-memory"
	}
	if spot {
		return family + "/spot"
	}
	return family + "/on-demand"
}

func (s *settings) findPlatform(ctx context.Context, c *events.EC2Config, architecture string, served *binaries) (platform, error) {
	digest, err := served.add(architecture, c.Binaries[architecture])
	if err != nil {
		return platform{}, err
	}
	id := cmp.Or(c.Images[architecture], c.ImageID)
	if id == "" {
		return platform{}, invalid("it has no image: set ec2.image_id or ec2.images.%s", architecture)
	}
	found, err := s.client.DescribeImages(ctx, &api.DescribeImagesInput{ImageIds: []string{id}, IncludeDeprecated: new(true)})
	if err != nil {
		return platform{}, lookupError("looking up image "+id, err)
	}
	if len(found.Images) == 0 {
		return platform{}, invalid("%s has no image %s that this account can use", c.Region, id)
	}
	image := found.Images[0]
	if architectures[types.ArchitectureType(image.Architecture)] != architecture {
		return platform{}, invalid("image %s is for %s: set ec2.images.%s", id, image.Architecture, architecture)
	}
	for _, mapping := range image.BlockDeviceMappings {
		if device := aws.ToString(mapping.DeviceName); mapping.Ebs != nil && device == aws.ToString(image.RootDeviceName) {
			return platform{image: id, rootDevice: device, rootSize: aws.ToInt32(mapping.Ebs.VolumeSize), digest: digest}, nil
		}
	}
	return platform{}, invalid("image %s does not boot from an EBS volume", id)
}
