package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// values is a pool of record values, made once so that the client spends nothing on them. Its
// size is a prime, and larger than any batch, so no batch holds a value twice.
type values [][]byte

var kibValues, jsonValues = makeKibValues(), makeJSONValues()

func (v values) at(index int) []byte { return v[index%len(v)] }

// makeKibValues makes incompressible values of 1 KiB.
func makeKibValues() values {
	random := rand.NewChaCha8([32]byte{})
	pool := make(values, 4099)
	for i := range pool {
		pool[i] = make([]byte, 1024)
		random.Read(pool[i])
	}
	return pool
}

// makeJSONValues makes values of 100 bytes that compress about as well as real events.
func makeJSONValues() values {
	random := rand.New(rand.NewChaCha8([32]byte{}))
	kinds := []string{"view", "click", "search", "purchase", "logout"}
	pool := make(values, 10007)
	for i := range pool {
		text := fmt.Sprintf(`{"id":%d,"user":"u%06d","event":%q,"cents":%d,"page":"/items/%d`,
			1_000_000_000+i, random.IntN(1_000_000), kinds[random.IntN(len(kinds))], random.IntN(100_000), random.IntN(10_000))
		pool[i] = []byte(text + strings.Repeat("/", 98-len(text)) + `"}`)
	}
	return pool
}
