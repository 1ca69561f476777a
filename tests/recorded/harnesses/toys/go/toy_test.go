package toy

import (
	"fmt"
	"os"
	"strconv"
	"testing"
)

var sink uint64
var slowdown, _ = strconv.Atoi(os.Getenv("SLOWDOWN"))

func spin(b *testing.B, n int) {
	for i := 0; i < b.N*n; i++ {
		sink = sink*3 + 1
	}
}

func BenchmarkSlowed(b *testing.B) { spin(b, 1000*slowdown) }

func BenchmarkSized(b *testing.B) {
	for _, n := range []int{64, 4096} {
		b.Run(fmt.Sprintf("size=%d", n), func(b *testing.B) {
			b.SetBytes(int64(n))
			b.ReportAllocs()
			b.ReportMetric(7, "hits/op")
			spin(b, n)
		})
	}
}

func BenchmarkOdd(b *testing.B) {
	b.Run("sha-256", func(b *testing.B) { spin(b, 256) })
	b.Run("sha-512", func(b *testing.B) { spin(b, 512) })
	b.Run("chatty", func(b *testing.B) { fmt.Println("warming up"); spin(b, 100) })
	b.Run("skipped", func(b *testing.B) { b.Skip("no device") })
	b.Run("broken", func(b *testing.B) { b.Fatal("no input") })
}
