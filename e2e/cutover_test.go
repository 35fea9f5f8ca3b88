package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

var (
	cutoverSeed    = flag.Uint64("cutover-seed", 1, "the seed of the application in TestCutover")
	cutoverKills   = flag.Int("cutover-kills", 3, "how often TestCutover kills the follower")
	cutoverBacklog = flag.Int("cutover-backlog", 0, "how many transactions the application makes after each kill, before the follower starts again")
)

// A webShop is an application that changes three related tables, and reuses their unique values.
type webShop struct {
	db     *sqltest.DB
	random *rand.Rand
	lastID int
	// emails is by customer, and owners gives the customer of each order. spare lists the emails that were given up.
	emails map[int]string
	owners map[int]int
	spare  []string
}

var webShopTables = []string{"customers", "orders", "order_lines"}

func newWebShop(db *sqltest.DB, seed uint64, customers int) *webShop {
	id := db.Pick("serial", "int AUTO_INCREMENT", "") + " PRIMARY KEY"
	db.Exec("CREATE TABLE customers (id "+id+", email varchar(40) NOT NULL UNIQUE, name varchar(40))",
		"CREATE TABLE orders (id "+id+", customer_id int NOT NULL, total decimal(10, 2) NOT NULL, FOREIGN KEY (customer_id) REFERENCES customers (id))",
		"CREATE TABLE order_lines (order_id int, line int, quantity int NOT NULL, PRIMARY KEY (order_id, line), FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE)")
	s := &webShop{db: db, random: rand.New(rand.NewPCG(seed, 0)), emails: map[int]string{}, owners: map[int]int{}}
	db.Exec("BEGIN")
	for range customers {
		s.addOrder(s.addCustomer())
	}
	db.Exec("COMMIT")
	return s
}

func (s *webShop) exec(format string, args ...any) { s.db.Exec(fmt.Sprintf(format, args...)) }

func pickKey[V any](random *rand.Rand, from map[int]V) int {
	return slices.Sorted(maps.Keys(from))[random.IntN(len(from))]
}

func (s *webShop) freeEmail() string {
	s.lastID++
	if len(s.spare) == 0 {
		return fmt.Sprintf("person%d@example.com", s.lastID)
	}
	email := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	return email
}

func (s *webShop) addCustomer() int {
	email := s.freeEmail()
	s.emails[s.lastID] = email
	s.exec("INSERT INTO customers VALUES (%d, '%s', 'Zoë %[1]d')", s.lastID, email)
	return s.lastID
}

func (s *webShop) setEmail(customer int, email string) {
	s.emails[customer] = email
	s.exec("UPDATE customers SET email = '%s' WHERE id = %d", email, customer)
}

func (s *webShop) addOrder(customer int) {
	s.lastID++
	s.owners[s.lastID] = customer
	s.exec("INSERT INTO orders VALUES (%d, %d, %d.25)", s.lastID, customer, s.random.IntN(900))
	s.exec("INSERT INTO order_lines VALUES (%d, 1, 1), (%[1]d, 2, 5)", s.lastID)
}

// removeCustomer hands the orders to an heir, or deletes them if that is 0.
func (s *webShop) removeCustomer(customer, heir int) {
	if heir == 0 {
		s.exec("DELETE FROM orders WHERE customer_id = %d", customer)
	} else {
		s.exec("UPDATE orders SET customer_id = %d WHERE customer_id = %d", heir, customer)
	}
	for order, owner := range s.owners {
		if owner == customer && heir == 0 {
			delete(s.owners, order)
		} else if owner == customer {
			s.owners[order] = heir
		}
	}
	s.exec("DELETE FROM customers WHERE id = %d", customer)
	s.spare = append(s.spare, s.emails[customer])
	delete(s.emails, customer)
}

// transact makes one transaction.
func (s *webShop) transact() {
	customer, other, order := pickKey(s.random, s.emails), pickKey(s.random, s.emails), pickKey(s.random, s.owners)
	s.db.Exec("BEGIN")
	switch s.random.IntN(12) {
	case 0, 1:
		s.addOrder(s.addCustomer())
	case 2:
		s.addOrder(customer)
	case 3:
		s.removeCustomer(customer, 0)
		s.addOrder(s.addCustomer())
	case 4:
		one, two := s.emails[customer], s.emails[other]
		s.setEmail(customer, "nobody")
		s.setEmail(other, one)
		s.setEmail(customer, two)
	case 5:
		s.owners[order] = customer
		s.exec("UPDATE orders SET customer_id = %d, total = total + 1 WHERE id = %d", customer, order)
	case 6:
		s.exec("UPDATE order_lines SET line = 3 WHERE order_id = %d AND line = 2", order)
	case 7:
		delete(s.owners, order)
		s.exec("DELETE FROM orders WHERE id = %d", order)
	case 8:
		if customer != other {
			s.removeCustomer(customer, other)
		}
	case 9:
		// Two accounts are merged, and the new one takes the email of the old.
		heir := s.addCustomer()
		s.removeCustomer(customer, heir)
		s.setEmail(heir, s.freeEmail())
	default:
		s.exec("UPDATE order_lines SET quantity = quantity + 1 WHERE order_id = %d", order)
	}
	s.db.Exec("COMMIT")
}

// workUntil keeps the application busy.
func (s *webShop) workUntil(t *testing.T, what string, done func() bool) {
	await(t, what, func() bool {
		s.transact()
		return done()
	})
}

func (p *process) hasLogged(text string) func() bool {
	return func() bool {
		require.False(p.t, p.exited(), p.stderr.String())
		return strings.Contains(p.stderr.String(), text)
	}
}

const followingLog = "msg=\"following;"

// TestCutover takes the steps of docs/cutover.md.
func TestCutover(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *sqltest.DB{"PostgreSQL": sqltest.LogicalPostgres, "MySQL": sqltest.LoggedMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from, to := open(t), sqltest.Postgres(t)
			app := newWebShop(from, *cutoverSeed, 1000)
			p := copyOf(t, from, to)
			p.jetferry("check", "--follow").exits(0)

			// The application works on while a follower waits for the one that was killed, and may delete any share of a table meanwhile.
			follow := []string{"run", "--follow", "--prune", "--max-prune", "100000"}
			follower := p.start("jetferry", follow...)
			app.workUntil(t, "the first copy", follower.hasLogged("migration=orders"))
			for range *cutoverKills {
				follower.kill()
				for range *cutoverBacklog {
					app.transact()
				}
				follower = p.start("jetferry", follow...)
				app.workUntil(t, "the follower", follower.hasLogged(followingLog))
				steps := 20 + app.random.IntN(60)
				app.workUntil(t, "more changes", func() bool { steps--; return steps < 0 })
			}

			freeze := time.Now()
			p.jetferry("wait").exits(0)
			waited := time.Since(freeze)
			p.jetferry("compare").exits(0)
			t.Logf("the freeze took %s, of which `wait` took %s", time.Since(freeze), waited)
			for _, table := range webShopTables {
				require.Equal(t, from.Dump(table), to.Dump(table), table)
			}
			p.jetferry("stop", "--release").exits(0)
			follower.wait().exits(0)
			assert.Empty(t, madeAtSource(from))

			assert.Equal(t, []string{"2"}, to.Rows("SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated"))
			assert.Equal(t, []string{"t"}, to.Rows("INSERT INTO customers (email) VALUES ('new') RETURNING id > (SELECT max(id) FROM customers)"))
			to.Exec("DELETE FROM customers WHERE email = 'new'")
			p.jetferry("rollback", "--all").exits(0)
			assert.Empty(t, objectsOf(to))
		})
	}
}

// madeAtSource lists the slots and publications of a database.
func madeAtSource(db *sqltest.DB) []string {
	return db.Rows(db.Pick("SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION ALL SELECT pubname FROM pg_publication", "SELECT 1 FROM DUAL WHERE false", ""))
}

func (p *process) interrupt() result {
	p.signal(syscall.SIGINT)
	return p.wait()
}
