package ec2

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/muster/muster/cloud"
)

// maxUserData is EC2's limit, before base64.
const maxUserData = 16 << 10

//go:embed userdata.sh
var userDataText string

var userDataTemplate = template.Must(template.New("user data").Funcs(template.FuncMap{"quote": quote}).Parse(userDataText))

// quote makes text one word of a shell command.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// userData is the script that a machine runs as root at its first boot.
func (s *settings) userData(launch *cloud.Launch, digest string) ([]byte, error) {
	flags := []string{
		"--server=" + s.bus,
		"--instance=" + string(launch.Instance),
		"--user=" + s.config.Agent.User,
		"--exit-after=" + s.config.EC2.GiveUp.String(),
	}
	if launch.Type.GPUs > 0 {
		flags = append(flags, fmt.Sprint("--gpus=", launch.Type.GPUs))
	}
	for _, folder := range s.config.Agent.AllowMounts {
		flags = append(flags, "--allow-mount="+folder)
	}
	var script bytes.Buffer
	err := userDataTemplate.Execute(&script, struct {
		URL, Digest, Authority, Credential, User, Setup string
		Spot                                            bool
		FetchSeconds                                    int
		Flags                                           []string
	}{
		URL:          s.download.JoinPath(HandlerPath, digest).String(),
		Digest:       digest,
		Authority:    string(s.authority),
		Credential:   launch.Credential,
		User:         s.config.Agent.User,
		FetchSeconds: int(s.config.Timeouts.Boot.Std().Seconds()),
		Setup:        s.config.EC2.Setup,
		Spot:         launch.Type.Spot,
		Flags:        flags,
	})
	if err == nil && script.Len() > maxUserData {
		err = fmt.Errorf("the user data is %d bytes, and EC2 takes %d: shorten ec2.setup or agent.allow_mounts", script.Len(), maxUserData)
	}
	return script.Bytes(), err
}
