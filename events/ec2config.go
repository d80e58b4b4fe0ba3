package events

// EC2Config configures the ec2 driver. Keys and the endpoint come from the AWS
// SDK's usual chain.
type EC2Config struct {
	Region  string   `json:"region,omitempty"`
	ImageID string   `json:"image_id,omitempty"`
	Subnets []string `json:"subnets,omitempty"`
}
