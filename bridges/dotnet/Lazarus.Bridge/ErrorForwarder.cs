namespace Lazarus;

/// <summary>Turns exceptions into events.</summary>
public sealed class ErrorForwarder(LazarusBridge bridge)
{
    private int _hooked;

    /// <summary>Queues the exception with its inner ones, and returns the event's id.</summary>
    public string Capture(
        Exception exception,
        ErrorType type = ErrorType.UNKNOWN,
        ErrorSeverity severity = ErrorSeverity.ERROR,
        IReadOnlyDictionary<string, object?>? context = null) =>
        bridge.Report(ToEvent(exception) with { Type = type, Severity = severity, Context = context });

    /// <summary>
    /// For the rest of the process's life, also reports the exceptions that nothing caught. What the
    /// runtime then does with them is unchanged.
    /// </summary>
    public void CaptureUnhandled()
    {
        if (Interlocked.Exchange(ref _hooked, 1) == 1)
            return;
        AppDomain.CurrentDomain.UnhandledException += OnCrash;
        TaskScheduler.UnobservedTaskException += (_, args) => Capture(args.Exception);
    }

    private void OnCrash(object sender, UnhandledExceptionEventArgs args)
    {
        if (args.ExceptionObject is not Exception exception)
            return;
        // An async Main has run its `using` blocks by now, so the host's bridge may be disposed.
        var last = new LazarusBridge(bridge.Options);
        last.Report(ToEvent(exception) with { Severity = ErrorSeverity.CRITICAL });
        // A crash does not raise ProcessExit, so nothing else will wait for the queues.
        var wait = LazarusBridge.ExitWait;
        Task.WaitAll([last.FlushAsync(wait), bridge.FlushAsync(wait)], wait);
    }

    private static LazarusError ToEvent(Exception exception)
    {
        while (exception is AggregateException { InnerExceptions: [var only] })
            exception = only;
        var name = exception.GetType().FullName;
        return new LazarusError
        {
            Message = Safely(() => $"{name}: {exception.Message}") ?? $"{name}",
            StackTrace = Safely(exception.ToString),
        };
    }

    // An exception's Message and ToString are the application's code, and can throw.
    private static string? Safely(Func<string> read)
    {
        try
        {
            return read();
        }
        catch (Exception)
        {
            return null;
        }
    }
}
