package events

// EC2Config configures the ec2 driver. Keys and the endpoint come from the AWS
// SDK's usual chain.
type EC2Config struct {
	Region string `json:"region,omitempty"`
	// ImageID is the image of every architecture that Images does not name.
	ImageID string `json:"image_id,omitempty"`
	// Images maps an architecture, amd64 or arm64, to its image.
	Images map[string]string `json:"images,omitempty"`
	// Binaries maps an architecture to the path of a Linux muster binary. A
	// dispatcher on Linux needs none for its own architecture.
	Binaries map[string]string `json:"binaries,omitempty"`
	// Subnets are tried in order. With none, the default VPC is used.
	Subnets        []string `json:"subnets,omitempty"`
	SecurityGroups []string `json:"security_groups,omitempty"`
	// InstanceProfile is a name or an ARN.
	InstanceProfile string            `json:"instance_profile,omitempty"`
	KeyPair         string            `json:"key_pair,omitempty"`
	Tags            map[string]string `json:"tags,omitempty"`
	// Setup is a shell script that runs as root before the agent starts. It is
	// in the log and in user data, so it must hold no secret.
	Setup string `json:"setup,omitempty"`
	// DownloadURL is where instances reach the dispatcher's HTTP server, when
	// that is not the host of Advertise with the server's own port.
	DownloadURL string `json:"download_url,omitempty"`
	// GiveUp is how long an instance waits for a dispatcher before it powers off.
	GiveUp Duration `json:"give_up,omitempty"`
	// ListingLag is how long a machine that may exist is looked for before it
	// counts as absent.
	ListingLag Duration `json:"listing_lag,omitempty"`
}
