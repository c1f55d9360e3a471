import java.io.InputStream;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** Classes that are loaded, run once and unloaded. Number N has 100,000 * N bytes allocated. */
public class Unloading {
    public static class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    static void run(Class<?> made, int size) throws Exception {
        Method method = made.getMethod("allocate", int.class);
        method.setAccessible(true);
        method.invoke(null, size);
    }

    public static void main(String[] arguments) throws Exception {
        InputStream file = Unloading.class.getResourceAsStream("Made0.class");
        String code = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        for (int number = 1; number <= 9; number++) {
            byte[] renamed = code.replace("Made0", "Made" + number).getBytes(StandardCharsets.ISO_8859_1);
            run(new Loader().define(renamed), 100000 * number);
            System.gc();
            Thread.sleep(120);
        }
        System.out.println(ProcessHandle.current().pid());
    }
}

class Made0 {
    public static void allocate(int size) {
        ByteBuffer.allocateDirect(size);
    }
}
