// Package fleet runs loops on a pool of workers, with Temporal as the queue.
//
// A run is a chain of layers in a blob store, each named by its digest, and its
// workflow holds the digest of the last. A worker drives the run with the
// ordinary engine. Wherever the engine would start something, the worker stores
// a layer and ends its activity with that digest, and only the next activity lets
// the work begin. So nothing runs that Temporal has not accepted the record of.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
)

// Settings say where a pool is. Temporal's own variables and config file fill in what is empty.
type Settings struct {
	// Store is the URL of the blob store, and Queue the name of the pool.
	Store, Queue string
	// Create allows the store to be new.
	Create bool

	Profile, Address, Namespace, APIKey string
	// TLS, if not nil, locks TLS on or off.
	TLS                                   *bool
	TLSCert, TLSKey, TLSCA, TLSServerName string

	// Log takes what the Temporal client has to say. It may be nil.
	Log *slog.Logger
}

// Pool is a connection to a pool's server and its store.
type Pool struct {
	client                    client.Client
	store                     *store
	address, namespace, queue string
	// accounts maps the name of each batch that this process has worked on to its *account.
	accounts sync.Map
}

// callTimeout is how long a person is kept waiting by a server that does not answer.
const callTimeout = 10 * time.Second

// OutageError says that a server, a store or a repository could not be reached.
type OutageError struct{ error }

func (e *OutageError) Unwrap() error { return e.error }

func outage(format string, args ...any) error { return &OutageError{fmt.Errorf(format, args...)} }

func isOutage(err error) bool {
	_, ok := errors.AsType[*OutageError](err)
	return ok
}

// Dial connects to a pool, and checks that both its server and its store answer.
func Dial(ctx context.Context, s Settings) (*Pool, error) {
	if s.Store == "" {
		return nil, errors.New(
			"no store is named: pass --store file:///a/shared/folder or s3://bucket, or set VERNIER_STORE",
		)
	}
	options, err := s.clientOptions()
	if err != nil {
		return nil, fmt.Errorf("the settings for Temporal: %w", err)
	}
	p := &Pool{
		address:   cmp.Or(options.HostPort, client.DefaultHostPort),
		namespace: cmp.Or(options.Namespace, client.DefaultNamespace),
		queue:     s.Queue,
	}
	if p.store, err = openStore(ctx, s.Store, s.Create); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if p.client, err = client.DialContext(ctx, options); err != nil {
		return nil, errors.Join(p.serverError(err), p.store.bucket.Close())
	}
	return p, nil
}

func (s Settings) clientOptions() (client.Options, error) {
	which := envconfig.LoadClientConfigProfileOptions{ConfigFileProfile: s.Profile}
	profile, err := envconfig.LoadClientConfigProfile(which)
	if err != nil {
		return client.Options{}, err
	}
	profile.Address = cmp.Or(s.Address, profile.Address)
	profile.Namespace = cmp.Or(s.Namespace, profile.Namespace)
	profile.APIKey = cmp.Or(s.APIKey, profile.APIKey)
	if s.TLS != nil || s.TLSCert+s.TLSKey+s.TLSCA+s.TLSServerName != "" {
		t := cmp.Or(profile.TLS, &envconfig.ClientConfigTLS{})
		t.Disabled = s.TLS != nil && !*s.TLS
		t.ServerName = cmp.Or(s.TLSServerName, t.ServerName)
		t.ClientCertPath = cmp.Or(s.TLSCert, t.ClientCertPath)
		t.ClientKeyPath = cmp.Or(s.TLSKey, t.ClientKeyPath)
		t.ServerCACertPath = cmp.Or(s.TLSCA, t.ServerCACertPath)
		profile.TLS = t
	}
	options, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	options.Logger = log.NewStructuredLogger(cmp.Or(s.Log, slog.New(slog.DiscardHandler)))
	return options, err
}

// serverError explains a failed call of the server. It keeps nil.
func (p *Pool) serverError(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if _, ok := errors.AsType[*serviceerror.NamespaceNotFound](err); ok {
		return fmt.Errorf(
			"the Temporal server at %s has no namespace %q; name one with --namespace or TEMPORAL_NAMESPACE",
			p.address,
			p.namespace,
		)
	}
	return outage(
		"cannot use the Temporal server at %s: %w\n"+
			"check --address and the TLS and API key settings; `temporal server start-dev` starts a local one",
		p.address,
		err,
	)
}

// Close ends the connections.
func (p *Pool) Close() {
	p.client.Close()
	// Every write has been waited for.
	_ = p.store.bucket.Close()
}
