package httpdest

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/paging"
)

// ValidateDeletes implements connector.DeleteValidator.
func (d *destination) ValidateDeletes(ctx context.Context, requests []connector.Request, deleted connector.Deleted) ([]connector.Result, error) {
	return runJobs(requests, func(jobs []*job) error {
		return d.inGroups(ctx, jobs, 1, func(ctx context.Context, jobs []*job) error { return d.validateDelete(ctx, jobs[0], deleted) })
	})
}

// withoutReferrers returns the jobs whose records nothing refers to, and ends the others.
func (d *destination) withoutReferrers(ctx context.Context, jobs []*job) ([]*job, error) {
	if len(d.referrers) == 0 {
		return jobs, nil
	}
	err := d.inGroups(ctx, jobs, 1, func(ctx context.Context, jobs []*job) error {
		return d.validateDelete(ctx, jobs[0], func(string, item.Object) bool { return false })
	})
	free := filter(jobs, func(j *job) bool { return j.ok() && !j.missing })
	endAll(free, connector.Result{})
	return free, err
}

// validateDelete lets a job succeed unless `referrers` lists a record that its delete may cascade to.
func (d *destination) validateDelete(ctx context.Context, j *job, deleted connector.Deleted) error {
	j.succeed(nil)
	if j.Force || len(d.referrers) == 0 {
		return nil
	}
	if j.Current == nil && !d.owned {
		// The record seems to be gone, as after a kill. Then its referrers cannot be asked for, and nothing may be deleted unchecked.
		read := j.newRead(j.Key)
		err := d.read(ctx, []*job{read})
		if read.result.Record == nil {
			j.end(read.result)
			j.missing = true
			return err
		}
		j.Current = read.result.Record
	}
	for _, o := range d.referrers {
		found, err := d.firstReferrers(ctx, o, j, deleted)
		if !j.ok() {
			return err
		}
		if len(found.records) == 0 && !found.more {
			continue
		}
		example := "on a further page"
		if len(found.records) > 0 {
			example = "such as " + item.Preview(nameOf(found.records[0], d.traits.Key))
		}
		conflict := item.Fail(item.Conflict, "other records refer to %s and may be deleted with it: %s lists some, %s; remove them first, or use --force",
			item.Preview(j.Key), found.route, example)
		conflict.Blocked = true
		j.fail(conflict)
		break
	}
	return nil
}

// maxReferrerPages ends a list whose links go round.
const maxReferrerPages = 100

// firstReferrers follows a list's links to the first page that has a record which stays, or else to the last
// that it can reach. It ends the job if a page cannot be read.
func (d *destination) firstReferrers(ctx context.Context, o *operation, j *job, deleted connector.Deleted) (listing, error) {
	input := overlay(j.Current, j.Key)
	request, err := o.request(input, input, nil)
	if failure, unsendable := errors.AsType[*item.Failure](err); unsendable {
		j.fail(failure)
		return listing{}, nil
	}
	pager := paging.Pager{Address: request.URL, HasCredentials: true}
	listed := 0
	for pages := 1; ; pages++ {
		var p page
		result, err := d.try(ctx, "referrers", []*job{j}, func(ctx context.Context) (err error) {
			p, err = d.listReferrers(ctx, o, j, request)
			return err
		})
		if !result.Done {
			j.end(connector.Result{Failure: result.Failure, Absence: p.absence})
			return listing{}, err
		}
		listed += p.listed
		p.records = slices.DeleteFunc(p.records, func(record item.Object) bool { return deleted(o.URL, record) })
		p.more = o.hasNextPage(p.reply, listed)
		if len(p.records) > 0 || !p.more || pages == maxReferrerPages {
			return p.listing, nil
		}
		// A page that cannot be reached counts as a find.
		next, _ := o.nextPage(pager, paging.Position{}, p)
		if next == nil {
			return p.listing, nil
		}
		request.URL = next.URL
	}
}

// nameOf returns the fields that name a record in a message, or the whole record if it lacks one.
func nameOf(record item.Object, fields []string) item.Object {
	if key := pick(record, fields); key != nil {
		return key
	}
	return record
}

func (d *destination) listReferrers(ctx context.Context, o *operation, j *job, request httpclient.Request) (page, error) {
	reply, err := d.callAndJudge(ctx, request, d.client.EvaluateList)
	switch {
	// A record that was not read may be gone already, and then its list of referrers is a 404 too.
	case calledMissing(err), gone(err) && j.Current == nil:
		return page{}, nil
	case gone(err):
		return page{listing: listing{absence: absenceOf(reply, err, j.Key)}},
			deny(item.Rejected, "%v; check the url in referrers. If that is how the API says that there are none, call it \"missing\" in `outcome`", err)
	case err != nil:
		return page{}, o.classify(err)
	}
	p, err := o.referrersIn(reply)
	if err != nil {
		return page{}, deny(item.Rejected, "the reply to referrers %v", err)
	}
	p.route = "/" + routeOf(request.URL)
	return p, nil
}

// referrersIn takes an array of records or of ids. Its error continues "the reply …".
func (o *operation) referrersIn(r reply) (p page, err error) {
	v, err := r.decode()
	if err != nil {
		return p, err
	}
	entries, err := o.entries(v, nil)
	if err != nil {
		return p, err
	}
	for _, entry := range entries {
		if !isObject(entry) && o.Record == nil {
			entry = item.Object{"id": entry}
		}
		record, err := o.recordOf(entry)
		if err != nil {
			return p, err
		}
		if record != nil {
			p.records = append(p.records, record)
		}
	}
	p.reply, p.listed = r, len(entries)
	return p, nil
}
