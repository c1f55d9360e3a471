/** A hot method, with one that is inlined into it, under callers that stay interpreted. */
public class Hot {
    static long mix(long sum, int i) {
        return (sum * 31 + i) % 1000003;
    }

    static long hot() {
        long sum = 0;
        for (int i = 0; i < 3000000; i++)
            sum = mix(sum, i);
        return sum;
    }

    static long outer() {
        long sum = 0;
        for (long end = System.nanoTime() + 600000000; System.nanoTime() < end;)
            sum += hot();
        return sum;
    }

    public static void main(String[] arguments) {
        System.out.println(outer() == 0 ? 0 : ProcessHandle.current().pid());
    }
}
