// Package coord opens and leads runs, and connects a migration to NATS and to its destinations.
//
// A Node is a process, a Migration is one migration that it has opened, and a Target is one of that
// migration's destinations. Every role uses those. A Leader exists only in the process that opened
// a run, which is the discoverer or the rollbacker.
//
// Start at Migration.Lead, in leader.go. It goes through these steps:
//
//	open       stores the new run                            leader_open.go
//	takeOver   closes the batches of earlier runs                 recover.go
//	prepare    reads tracking, and checks the destinations        leader_prepare.go
//	Plan.Work  is the caller's, and calls Add and EndPass         leader_batcher.go, leader_pass.go
//	seal       says how many batches there are                    leader.go
//	supervise  beside the last four , follows the run to its end  leader_supervise.go
//
// leader_index.go looks up single items. The files keys_*.go decide which item may have which key, and target_*.go what a destination's answers prove.
package coord
