//go:build unix

package testkit

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// FTP is a running vsftpd. Its one user is "ftp", since others would need accounts on the machine.
type FTP struct {
	Address  string
	Home     string // the user's folder
	Password string
	Cert     string // the file of its certificate, for 127.0.0.1
}

// StartFTP starts vsftpd with these lines added to its configuration. With ssl_enable=YES it takes nothing
// unprotected, and wants transfers to resume the login's TLS session.
func StartFTP(t TB, settings ...string) *FTP {
	t.Helper()
	cert, key := Certificate(t)
	s := &FTP{Address: FreeAddress(t), Home: t.TempDir(), Password: "ftp-Pass-7Hq2", Cert: cert}
	config := append([]string{
		"listen=YES", "listen_address=127.0.0.1", "listen_port=" + port(s.Address),
		"run_as_launching_user=YES", "seccomp_sandbox=NO", "isolate=NO", "isolate_network=NO",
		"anonymous_enable=YES", "ftp_username=nobody",
		"anon_root=" + s.Home, "anon_world_readable_only=NO", "delay_failed_login=0",
		"secure_email_list_enable=YES", "email_password_file=" + secretFile(t, []byte(s.Password+"\n")),
		"rsa_cert_file=" + cert, "rsa_private_key_file=" + key, "require_ssl_reuse=YES",
		"ssl_ciphers=HIGH", "allow_anon_ssl=YES", "force_anon_logins_ssl=YES", "force_anon_data_ssl=YES",
	}, settings...)
	server := Start(t, exec.Command("vsftpd", secretFile(t, []byte(strings.Join(config, "\n")+"\n"))))
	server.WaitUntil("vsftpd to listen", func() bool {
		conn, err := net.Dial("tcp", s.Address)
		return err == nil && conn.Close() == nil
	})
	return s
}

// URL returns the address of a path below Home, with the password.
func (s *FTP) URL(scheme, path string) string {
	return fmt.Sprintf("%s://ftp:%s@%s/%s", scheme, s.Password, s.Address, path)
}

// S3 is a running SeaweedFS with one bucket, called lake.
type S3 struct {
	Address string
	Secret  string
	client  *minio.Client
}

const s3KeyID = "towline"

// StartS3 starts SeaweedFS, which takes a few seconds.
func StartS3(t TB) *S3 {
	t.Helper()
	Need(t, "weed")
	s, dir := &S3{Address: FreeAddress(t), Secret: "s3-Secret-9Kd4Xw"}, t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "towline", "actions": ["Admin", "Read", "List", "Write"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s3KeyID, s.Secret)
	flags := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=2048", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",

		"-s3", "-s3.config=" + secretFile(t, []byte(identities)), "-s3.port=" + port(s.Address), "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(dir, "f"), "-s3.localSocket=" + filepath.Join(dir, "s"),
	}
	for _, name := range []string{
		"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
		"s3.port.grpc",
	} {
		flags = append(flags, "-"+name+"="+port(FreeAddress(t)))
	}
	cmd := exec.Command("weed", flags...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	server := Start(t, cmd)
	var err error
	s.client, err = minio.New(s.Address, &minio.Options{
		Creds: credentials.NewStaticV4(s3KeyID, s.Secret, ""), Region: "us-east-1", MaxRetries: 1,
	})
	check(t, err)
	server.WaitUntil("SeaweedFS to take an object", func() bool {
		_ = s.client.MakeBucket(context.Background(), "lake", minio.MakeBucketOptions{}) // put fails without it
		return s.put(".ready", []byte("x")) == nil
	})
	return s
}

// Put stores an object in the bucket.
func (s *S3) Put(t TB, key string, content []byte) {
	t.Helper()
	check(t, s.put(key, content))
}

func (s *S3) put(key string, content []byte) error {
	_, err := s.client.PutObject(context.Background(), "lake", key, bytes.NewReader(content), int64(len(content)),
		minio.PutObjectOptions{})
	return err
}

// Env returns the variables by which a client reaches the server. They also keep the client from
// looking for credentials anywhere else.
func (s *S3) Env() map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": "http://" + s.Address, "AWS_ACCESS_KEY_ID": s3KeyID, "AWS_SECRET_ACCESS_KEY": s.Secret,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ENDPOINT_URL_S3": "", "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_REGION": "",
		"AWS_DEFAULT_REGION":          "",
		"AWS_WEB_IDENTITY_TOKEN_FILE": "", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": "",
	}
}
