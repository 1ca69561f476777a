package other

import "testing"

var sink uint64

// Shares its name with a benchmark of the parent package.
func BenchmarkSlowed(b *testing.B) {
	for i := 0; i < b.N*10; i++ {
		sink = sink*3 + 1
	}
}
