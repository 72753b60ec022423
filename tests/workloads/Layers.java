// Right result: main;serve;parse;parse...;digest, with 12 levels of parse, while the JVM's own
// threads compile and collect.
import java.util.TreeMap;

public class Layers {
    static long digest(long seed) {
        TreeMap<Long, String> seen = new TreeMap<>();
        for (int i = 0; i < 500; i++) {
            seed = seed * 6364136223846793005L + i;
            seen.put(seed >>> 50, Long.toString(seed));
        }
        return seed + seen.size();
    }

    static long parse(long seed, int depth) {
        return depth == 1 ? digest(seed) : parse(seed + depth, depth - 1) + 1;
    }

    static long serve(long seed) {
        return parse(seed, 12);
    }

    public static void main(String[] arguments) {
        long seed = 1;
        for (int round = 0; round < 8000; round++) seed = serve(seed);
        System.out.println(seed);
    }
}
