package s3

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/jetferry/jetferry/internal/httpclient"
)

const scheme = "s3://"

var (
	bucketName = regexp.MustCompile(`^[\w.-]+$`)
	// A ? that no parameter follows belongs to the key, as in a glob.
	parameters = regexp.MustCompile(`\?\w+=[^?]*$`)
)

// IsURL reports whether a path names a place in a bucket.
func IsURL(path string) bool { return strings.HasPrefix(path, scheme) }

// A Location is a parsed s3://bucket/key?parameters.
type Location struct {
	Bucket string
	// Key is exactly as written, with any glob or {field}. It is not percent-decoded.
	Key   string
	query url.Values
}

// Parse reads a location. Of its parameters, it checks only the endpoint; the first request checks the others.
func Parse(path string) (Location, error) {
	rest, ok := strings.CutPrefix(path, scheme)
	query := parameters.FindString(rest)
	name, key, _ := strings.Cut(strings.TrimSuffix(rest, query), "/")
	if !ok || !bucketName.MatchString(name) {
		return Location{}, errors.New("an S3 path must look like s3://bucket/key; credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	values, err := url.ParseQuery(strings.TrimPrefix(query, "?"))
	if err != nil {
		return Location{}, errors.New("the parameters of an S3 path must look like ?region=eu-west-1&endpoint=https://host")
	}
	l := Location{Bucket: name, Key: key, query: values}
	if endpoint := l.endpoint(); endpoint != "" && !validEndpoint(endpoint) {
		return Location{}, errors.New("the S3 endpoint (?endpoint= or AWS_ENDPOINT_URL) must start with http:// or https:// and hold no credentials")
	}
	return l, nil
}

func validEndpoint(endpoint string) bool {
	u, err := httpclient.ParseURL(endpoint)
	return err == nil && u.User == nil
}

func (l Location) endpoint() string {
	return strings.TrimRight(cmp.Or(l.query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")), "/")
}

// String shows the location without its parameters.
func (l Location) String() string { return scheme + l.Bucket + "/" + l.Key }

// Address is String with the endpoint, since another server may have the same bucket and key.
func (l Location) Address() string {
	if endpoint := l.endpoint(); endpoint != "" {
		return l.String() + " at " + endpoint
	}
	return l.String()
}

// params holds the parameters at the end of an S3 path.
type params struct {
	region, profile, roleARN, kmsKey                                string
	anonymous, pathStyle, accelerate, disableHTTPS, dualStack, fips bool

	role              roleParams
	encryption        types.ServerSideEncryption
	requestChecksums  aws.RequestChecksumCalculation
	responseChecksums aws.ResponseChecksumValidation
}

type roleParams struct {
	sessionName, externalID, tokenFile string
	duration                           time.Duration
}

func parseParams(query url.Values) (params, error) {
	var p params
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := p.set(name, query.Get(name)); err != nil {
			return p, err
		}
	}
	switch {
	case p.roleARN == "" && p.role != roleParams{}:
		return p, errors.New("role_session_name, role_external_id, role_duration and web_identity_token_file need the parameter role")
	case p.roleARN != "" && p.anonymous:
		return p, errors.New("role cannot be used with anonymous")
	case p.role.tokenFile != "" && p.role.externalID != "":
		return p, errors.New("role_external_id cannot be used with web_identity_token_file")
	}
	return p, nil
}

func (p *params) set(name, value string) (err error) {
	texts := map[string]*string{
		"region": &p.region, "profile": &p.profile, "kmskeyid": &p.kmsKey, "role": &p.roleARN,
		"role_session_name": &p.role.sessionName, "role_external_id": &p.role.externalID, "web_identity_token_file": &p.role.tokenFile,
	}
	flags := map[string]*bool{
		"anonymous": &p.anonymous, "use_path_style": &p.pathStyle, "s3ForcePathStyle": &p.pathStyle,
		"accelerate": &p.accelerate, "disable_https": &p.disableHTTPS, "dualstack": &p.dualStack, "fips": &p.fips,
	}
	switch {
	case name == "endpoint":
		// Location reads it.
	case name == "awssdk", name == "hostname_immutable", name == "rate_limiter_capacity":
		// Paths copied from other Go tools have these. They have no effect here.
	case name == "role" && !strings.HasPrefix(value, "arn:"):
		err = errors.New("it must be an ARN, such as arn:aws:iam::123456789012:role/name")
	case texts[name] != nil:
		*texts[name] = value
	case flags[name] != nil:
		*flags[name], err = strconv.ParseBool(cmp.Or(value, "false"))
	case name == "role_duration":
		p.role.duration, err = time.ParseDuration(value)
	case name == "ssetype":
		encryptions := map[string]types.ServerSideEncryption{"": ""}
		for _, encryption := range p.encryption.Values() {
			encryptions[strings.ToLower(string(encryption))] = encryption
		}
		p.encryption, err = oneOf(value, encryptions)
	case name == "request_checksum_calculation":
		p.requestChecksums, err = oneOf(value, map[string]aws.RequestChecksumCalculation{
			"when_supported": aws.RequestChecksumCalculationWhenSupported, "when_required": aws.RequestChecksumCalculationWhenRequired,
		})
	case name == "response_checksum_validation":
		p.responseChecksums, err = oneOf(value, map[string]aws.ResponseChecksumValidation{
			"when_supported": aws.ResponseChecksumValidationWhenSupported, "when_required": aws.ResponseChecksumValidationWhenRequired,
		})
	default:
		return fmt.Errorf("unknown query parameter %q", name)
	}
	if err != nil {
		return fmt.Errorf("invalid value for %q: %w", name, err)
	}
	return nil
}

// oneOf looks a value up among choices whose names are in lower case.
func oneOf[T any](value string, choices map[string]T) (T, error) {
	choice, ok := choices[strings.ToLower(value)]
	if !ok {
		return choice, fmt.Errorf("%q is not one of %q", value, slices.Sorted(maps.Keys(choices)))
	}
	return choice, nil
}

// load sets the options that override the AWS_* variables and files. A zero value overrides nothing.
func (p params) load(options *config.LoadOptions) error {
	options.Region, options.SharedConfigProfile = p.region, p.profile
	options.ResponseChecksumValidation = p.responseChecksums
	if p.anonymous {
		options.Credentials = aws.AnonymousCredentials{}
	}
	if p.dualStack {
		options.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
	}
	if p.fips {
		options.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	return nil
}

// provider returns the credentials of an assumed role.
func (r roleParams) provider(client *sts.Client, arn string) aws.CredentialsProvider {
	if r.tokenFile != "" {
		return stscreds.NewWebIdentityRoleProvider(client, arn, stscreds.IdentityTokenFile(r.tokenFile), func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName, o.Duration = r.sessionName, r.duration
		})
	}
	return stscreds.NewAssumeRoleProvider(client, arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = r.sessionName, r.duration
		if r.externalID != "" {
			o.ExternalID = &r.externalID
		}
	})
}
