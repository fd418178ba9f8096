namespace Lazarus;

/// <summary>
/// Turns exceptions into events. Until it is disposed, it also reports those that nothing caught;
/// what the runtime then does with them is unchanged.
/// </summary>
public sealed class ErrorForwarder : IDisposable
{
    private readonly LazarusBridge _bridge;

    public ErrorForwarder(LazarusBridge bridge)
    {
        _bridge = bridge;
        AppDomain.CurrentDomain.UnhandledException += OnUnhandled;
        TaskScheduler.UnobservedTaskException += OnUnobserved;
    }

    /// <summary>Queues the exception with its inner ones, and returns the event's id.</summary>
    public string Capture(
        Exception exception,
        ErrorType type = ErrorType.UNKNOWN,
        ErrorSeverity severity = ErrorSeverity.ERROR,
        IReadOnlyDictionary<string, object?>? context = null)
    {
        while (exception is AggregateException { InnerExceptions: [var only] })
            exception = only;
        var name = exception.GetType().FullName;
        return _bridge.Report(new LazarusError
        {
            Type = type,
            Severity = severity,
            Message = Safely(() => $"{name}: {exception.Message}") ?? $"{name}",
            StackTrace = Safely(exception.ToString),
            Context = context,
        });
    }

    public void Dispose()
    {
        AppDomain.CurrentDomain.UnhandledException -= OnUnhandled;
        TaskScheduler.UnobservedTaskException -= OnUnobserved;
    }

    private void OnUnhandled(object sender, UnhandledExceptionEventArgs args)
    {
        if (args.ExceptionObject is not Exception exception)
            return;
        Capture(exception, severity: ErrorSeverity.CRITICAL);
        // The process is about to die, and a crash does not raise ProcessExit.
        _bridge.FlushAsync(LazarusBridge.ExitWait).Wait(LazarusBridge.ExitWait);
    }

    private void OnUnobserved(object? sender, UnobservedTaskExceptionEventArgs args) => Capture(args.Exception);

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
