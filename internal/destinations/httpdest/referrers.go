package httpdest

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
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
	free := filter(jobs, (*job).ok)
	endAll(free, connector.Result{})
	return free, err
}

// validateDelete lets a job succeed unless `referrers` lists a record that its delete may cascade to.
func (d *destination) validateDelete(ctx context.Context, j *job, deleted connector.Deleted) error {
	j.succeed(nil)
	if j.Force {
		return nil
	}
	for _, o := range d.referrers {
		var page listing
		result, err := d.try(ctx, "referrers", []*job{j}, func(ctx context.Context) (err error) {
			page, err = d.listReferrers(ctx, o, j)
			return err
		})
		if !result.Done {
			j.end(connector.Result{Failure: result.Failure, Absence: page.absence})
			return err
		}
		found := slices.DeleteFunc(page.records, func(record item.Object) bool { return deleted(o.URL, record) })
		if len(found) == 0 && !page.more {
			continue
		}
		example := "on a further page"
		if len(found) > 0 {
			example = "such as " + item.Preview(nameOf(found[0], d.traits.Key))
		}
		conflict := item.Fail(item.Conflict, "other records refer to %s and may be deleted with it: %s lists some, %s; remove them first, or use --force",
			item.Preview(j.Key), page.route, example)
		conflict.Blocked = true
		j.fail(conflict)
		break
	}
	return nil
}

// nameOf returns the fields that name a record in a message, or the whole record if it lacks one.
func nameOf(record item.Object, fields []string) item.Object {
	if key := pick(record, fields); key != nil {
		return key
	}
	return record
}

func (d *destination) listReferrers(ctx context.Context, o *operation, j *job) (listing, error) {
	input := overlay(j.Current, j.Key)
	request, err := o.request(input, input, nil)
	if err != nil {
		return listing{}, err
	}
	reply, err := d.callAndJudge(ctx, request, d.client.EvaluateList)
	switch {
	// A record that was not read may be gone already, and then its list of referrers is a 404 too.
	case calledMissing(err), gone(err) && j.Current == nil:
		return listing{}, nil
	case gone(err):
		return listing{absence: absenceOf(reply, err, j.Key)},
			deny(item.Rejected, "%v; check the url in referrers. If that is how the API says that there are none, call it \"missing\" in `outcome`", err)
	case err != nil:
		return listing{}, o.classify(err)
	}
	page, err := o.referrersIn(reply)
	if err != nil {
		return listing{}, deny(item.Rejected, "the reply to referrers %v", err)
	}
	page.route = "/" + routeOf(request.URL)
	return page, nil
}

// referrersIn takes an array of records or of ids. Its error continues "the reply …".
func (o *operation) referrersIn(r reply) (page listing, err error) {
	v, err := r.decode()
	if err != nil {
		return page, err
	}
	entries, err := o.entries(v, nil)
	if err != nil {
		return page, err
	}
	for _, entry := range entries {
		if !isObject(entry) && o.Record == nil {
			entry = item.Object{"id": entry}
		}
		record, err := o.recordOf(entry)
		if err != nil {
			return page, err
		}
		if record != nil {
			page.records = append(page.records, record)
		}
	}
	page.more = o.hasNextPage(r, len(entries))
	return page, nil
}
