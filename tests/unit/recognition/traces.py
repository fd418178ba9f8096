"""One fault as each runtime prints it. LINE and ID stand for what changes between reports."""

TRACES = {
    "python": """Traceback (most recent call last):
  File "/srv/releases/ID/shop/orders.py", line LINE, in save
    store.write(order)
    ~~~~~~~~~~~^^^^^^^
  File "/usr/lib/python3.12/pathlib.py", line LINE, in write_text
    return f.write(data)
OSError: [Errno 28] No space left on device: '/data/ID.json'

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/srv/releases/ID/shop/web.py", line LINE, in checkout
    raise PermissionError("cannot save") from error
PermissionError: cannot save""",
    "node": """Error: permission denied for order ID
    at checkout (/srv/ID/web.js:LINE:11)
    at process.processTicksAndRejections (node:internal/process/task_queues:LINE:5) {
  order: 'ID',
  [cause]: Error: ENOSPC: no space left on device, write
      at Object.writeSync (node:fs:LINE:3)
      at async save (/srv/ID/orders.ID.js:LINE:5) {
    errno: -28
  }
}""",
    "dotnet": """System.UnauthorizedAccessException: Order ID was not saved.
 ---> System.IO.IOException: There is not enough space on the disk. : 'C:\\data\\ID.json'
   at System.IO.RandomAccess.WriteAtOffset(SafeFileHandle handle, Int64 offset)
   at Shop.Orders.<save>d__LINE.MoveNext() in C:\\build\\ID\\Orders.cs:line LINE
   --- End of inner exception stack trace ---
   at Shop.Web.Checkout(Order order) in C:\\build\\ID\\Web.cs:line LINE""",
    "java": """java.nio.file.AccessDeniedException: order ID
\tat shop.Web.lambda$checkout$LINE(Web.java:LINE)
\tat jdk.internal.reflect.GeneratedMethodAccessorLINE.invoke(Unknown Source)
Caused by: java.io.IOException: No space left on device
\tat java.base/java.io.FileOutputStream.write(FileOutputStream.java:LINE)
\tat shop.Orders.save(Orders.java:LINE) ~[shop-1.LINE.jar:na]
\t... LINE more""",
    "go": """panic: order ID: write /data/ID.json: no space left on device

goroutine LINE [running]:
main.(*Orders).save(0xcLINE, {0xLINE, 0x3})
\t/build/ID/orders.go:LINE +0xLINE
created by main.main in goroutine LINE
\t/build/ID/main.go:LINE +0xLINE""",
}


def trace(runtime, line=12, id="7f3a9c"):
    return TRACES[runtime].replace("LINE", str(line)).replace("ID", id)
