import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.sql.SQLException;
import org.apache.catalina.startup.Tomcat;

/** Tomcat on port 8000. Each request reads a balance, through a small pool or a large one. */
public class Accounts extends HttpServlet {
  static final long LEFT_FREE = 5_000_000, ENTRY_BYTES = 100;
  static Object[] cache;
  static volatile byte[] page;
  final HikariDataSource small = pool(2), large = pool(16);

  static HikariDataSource pool(int size) {
    var config = new HikariConfig();
    config.setJdbcUrl("jdbc:postgresql://" + System.getenv("DATABASE") + "/postgres?user=postgres&sslmode=disable&connectTimeout=0");
    config.setMaximumPoolSize(size);
    config.setMaxLifetime(0);
    config.setConnectionTimeout(0);
    return new HikariDataSource(config);
  }

  static void fillCache() {
    System.gc();
    var heap = Runtime.getRuntime();
    cache = new Object[(int) ((heap.freeMemory() - LEFT_FREE) / ENTRY_BYTES)];
    for (int i = 0; i < cache.length; i++) cache[i] = new long[10];
  }

  @Override
  protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
    String path = request.getRequestURI();
    if (path.equals("/fill-cache")) fillCache();
    if (path.equals("/statement")) for (int i = 0; i < 24; i++) page = new byte[10_000];
    try (var connection = (path.equals("/small-pool") ? small : large).getConnection();
        var query = connection.prepareStatement("select balance from accounts where id = 7");
        var rows = query.executeQuery()) {
      rows.next();
      response.getOutputStream().println(rows.getInt(1));
    } catch (SQLException error) {
      throw new ServletException(error);
    }
  }

  public static void main(String[] arguments) throws Exception {
    org.apache.tomcat.util.modeler.Registry.disableRegistry();
    var tomcat = new Tomcat();
    tomcat.setBaseDir("/tmp/run/tomcat");
    tomcat.setPort(8000);
    tomcat.getConnector().setProperty("maxKeepAliveRequests", "-1");
    tomcat.getConnector().setProperty("minSpareThreads", "20");
    var context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "accounts", new Accounts());
    context.addServletMappingDecoded("/*", "accounts");
    tomcat.start();
    tomcat.getServer().await();
  }
}
