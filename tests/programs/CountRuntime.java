import java.lang.management.ManagementFactory;
import java.util.stream.IntStream;

/** Makes garbage in hot code on several threads, and then has that code fault. */
public class CountRuntime {
    record Tree(Tree left, Tree right) {}

    static Tree grow(int depth) {
        return depth == 0 ? new Tree(null, null) : new Tree(grow(depth - 1), grow(depth - 1));
    }

    static int size(Tree tree) {
        return tree.left == null ? 1 : 1 + size(tree.left) + size(tree.right);
    }

    static void fail(Runnable action) {
        try {
            action.run();
        } catch (NullPointerException | StackOverflowError failure) {
            System.out.println(failure.getClass());
        }
    }

    public static void main(String[] arguments) {
        System.out.println(IntStream.range(0, 400).parallel().map(i -> size(grow(12))).sum());
        fail(() -> size(null));
        fail(() -> grow(-1));
        System.out.println(ManagementFactory.getGarbageCollectorMXBeans().stream()
                .anyMatch(collector -> collector.getCollectionCount() > 0));
        System.out.println(ManagementFactory.getCompilationMXBean().getTotalCompilationTime() > 0);
    }
}
