package bench

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/tiktoken-go/tokenizer/codec"

	"earshot/internal/hub/model"
)

// The models' names and prices, in US dollars per million tokens.
const routerModel, workerModel = "small", "large"

var prices = map[string]model.Price{
	routerModel: {Input: 0.30, Output: 1.20, CacheRead: 0.006},
	workerModel: {Input: 2, Output: 10, CacheRead: 0.10},
}

const (
	cacheLife   = 5 * time.Minute
	baseLatency = 2 * time.Second
	// perFreshToken is the time to read one token that is not cached.
	perFreshToken = 50 * time.Microsecond
	// messageFrame is the tokens that a chat template adds to a message.
	messageFrame = 4
)

var tokenizer = sync.OnceValue(codec.NewO200kBase)

func countTokens(text string) int {
	count, err := tokenizer().Count(text)
	if err != nil {
		panic(err)
	}
	return count
}

// A part is one piece of a prompt: the tools, the system prompt or a message.
type part struct {
	hash   [sha256.Size]byte
	tokens int
}

func partOf(text string) part {
	return part{sha256.Sum256([]byte(text)), countTokens(text) + messageFrame}
}

// An account is what one model has been used for.
type account struct {
	model.Usage
	calls, largest int
	busy           time.Duration
	// repeated counts prompt tokens that were a prefix of the request just before.
	repeated int
	previous []part
}

// A biller is a provider's prefix cache and its books. Every arm uses one.
type biller struct {
	mu       sync.Mutex
	cached   map[[sha256.Size]byte]time.Duration
	accounts map[string]*account
}

func newBiller() *biller {
	return &biller{cached: map[[sha256.Size]byte]time.Duration{}, accounts: map[string]*account{routerModel: {}, workerModel: {}}}
}

// bill enters a call made at a moment, and returns its usage and how long it takes.
func (b *biller) bill(name string, now time.Duration, prompt []part, output int) (model.Usage, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a, used := b.accounts[name], model.Usage{Output: output}
	prefix, same := sha256.Sum256([]byte(name)), true
	for i, p := range prompt {
		used.Prompt += p.tokens
		prefix = sha256.Sum256(append(prefix[:], p.hash[:]...))
		if expiry, known := b.cached[prefix]; known && expiry > now {
			used.CacheRead = used.Prompt
		}
		b.cached[prefix] = now + cacheLife
		if same = same && i < len(a.previous) && a.previous[i] == p; same {
			a.repeated += p.tokens
		}
	}
	latency := baseLatency + time.Duration(used.Prompt-used.CacheRead)*perFreshToken
	a.Prompt, a.CacheRead, a.Output = a.Prompt+used.Prompt, a.CacheRead+used.CacheRead, a.Output+output
	a.calls, a.largest, a.busy, a.previous = a.calls+1, max(a.largest, used.Prompt), a.busy+latency, prompt
	return used, latency
}

func (b *biller) account(name string) account {
	b.mu.Lock()
	defer b.mu.Unlock()
	return *b.accounts[name]
}

func (b *biller) cost() (dollars float64) {
	for name, price := range prices {
		dollars += price.Cost(b.account(name).Usage)
	}
	return dollars
}
