package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/towline/towline/internal/job"
)

// s3Transport keeps its connections, since a file that is read by ranges takes many requests.
var s3Transport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
	TLSHandshakeTimeout: connectTimeout,
	DisableCompression:  true,
	IdleConnTimeout:     15 * time.Second, // S3 closes its side after about 20
}

// metadataTimeout bounds a request for the machine's role. Outside of a cloud nothing answers.
const metadataTimeout = 2 * time.Second

// s3Client is set up by the variables and files that Amazon's tools use.
type s3Client struct {
	minio.Core
	anonymous bool
	region    string
}

func newS3Client() (s3Client, error) {
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	endpoint, err := url.Parse(cmp.Or(
		os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || !isWeb(endpoint) || strings.Trim(endpoint.Path, "/") != "" {
		return s3Client{}, finalError{job.Usagef("AWS_ENDPOINT_URL must be of the form https://host:port")}
	}
	keys, anonymous, err := s3Credentials()
	if err != nil {
		return s3Client{}, err
	}
	core, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Region: region, Transport: s3Transport, MaxRetries: 1,
	})
	if err != nil {
		return s3Client{}, finalError{err}
	}
	return s3Client{*core, anonymous, region}, nil
}

// s3Credentials returns the first that are found, or anonymous ones. Those that expire renew themselves.
func s3Credentials() (keys *credentials.Credentials, anonymous bool, err error) {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	given := func(name string) bool { return os.Getenv(name) != "" }
	switch {
	case given("AWS_WEB_IDENTITY_TOKEN_FILE"), given("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
		given("AWS_CONTAINER_CREDENTIALS_FULL_URI"):
		providers = append(providers, &credentials.IAM{Client: &http.Client{Timeout: connectTimeout}})
	case !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		direct := &http.Client{Timeout: metadataTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
		providers = append(providers, &credentials.IAM{Client: direct})
	}
	for _, provider := range providers {
		keys = credentials.New(provider)
		value, err := keys.GetWithContext(nil)
		if err == nil && value.AccessKeyID != "" {
			return keys, false, nil
		}
		// Going on would read as somebody else. The library's error may quote a line of the file.
		if _, file := provider.(*credentials.FileAWSCredentials); file && given("AWS_PROFILE") {
			return nil, false, finalf("the profile %q of AWS_PROFILE gives no credentials: check it in ~/.aws, "+
				"or run aws sso login", os.Getenv("AWS_PROFILE"))
		}
	}
	return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), true, nil
}

// explain leaves out the server's own words, which may echo a secret.
func (c s3Client) explain(err error) error {
	refusal, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return explainDial(err)
	}
	status := refusal.StatusCode
	err = fmt.Errorf("the server answered %d %.60s", status, refusal.Code)
	switch {
	case isTransient(status):
		return err
	case status == http.StatusRequestedRangeNotSatisfiable:
		return errChanged
	case status == http.StatusNotFound:
		return finalf("%w: check the bucket and the key; a folder's name ends with /", err)
	case c.region != "" && refusal.Region != "" && refusal.Region != c.region:
		return finalf("%w: the bucket is in the region %.40q; set AWS_REGION", err, refusal.Region)
	case c.anonymous:
		return finalf("%w, and no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"or AWS_PROFILE", err)
	}
	return finalf("%w: check the credentials, and that they may get objects and, for a glob, list the bucket", err)
}
