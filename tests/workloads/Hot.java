// Right result: with a perf map, most samples of the main thread are in Hot.churn.
public class Hot {
    static long churn(long seed) {
        for (int i = 0; i < 10000; i++) seed = seed * seed + i;
        return seed;
    }

    public static void main(String[] arguments) {
        long seed = 1;
        for (int round = 0; round < 20000; round++) seed = churn(seed);
        System.out.println(seed);
    }
}
