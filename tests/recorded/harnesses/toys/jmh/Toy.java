package toy;

import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.*;
import org.openjdk.jmh.infra.Blackhole;

@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
public class Toy {
    static final int SLOWDOWN = Integer.parseInt(System.getenv("SLOWDOWN"));

    @State(Scope.Benchmark)
    public static class Input {
        @Param({"64", "4096"}) int size;
        @Param("a, b") String text;
    }

    int iterations;

    @Setup(Level.Iteration)
    public void count() { iterations++; }

    @Benchmark
    public void slowed() { Blackhole.consumeCPU(1000L * SLOWDOWN); }

    @Benchmark @BenchmarkMode(Mode.Throughput) @OutputTimeUnit(TimeUnit.MILLISECONDS) @Threads(2)
    public byte[] sized(Input input) { return new byte[input.size]; }

    @Benchmark @BenchmarkMode({Mode.SampleTime, Mode.SingleShotTime})
    public void modes() { Blackhole.consumeCPU(1000); }

    @Benchmark @OutputTimeUnit(TimeUnit.MILLISECONDS)
    public void tiny() { Blackhole.consumeCPU(20); }

    @Benchmark @Group("pair")
    public void read() { Blackhole.consumeCPU(100); }

    @Benchmark @Group("pair")
    public void write() { Blackhole.consumeCPU(300); }

    @Benchmark
    public void broken() { if (iterations > 3) throw new IllegalStateException("no input"); }
}
