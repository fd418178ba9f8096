using System.Text.Json;

namespace Lazarus;

/// <summary>
/// An application's link to Lazarus; make one and keep it. Nothing here throws because Lazarus is
/// down, and reporting never waits for it.
/// </summary>
public sealed class LazarusBridge : IDisposable, IAsyncDisposable
{
    internal static readonly TimeSpan ExitWait = TimeSpan.FromSeconds(2);

    private readonly Connection _connection;
    private readonly Outbox _outbox;
    private readonly CancellationTokenSource _stopping = new();
    private int _disposed;

    /// <param name="endpoint">By default LAZARUS_URL, else http://localhost:7734.</param>
    public LazarusBridge(string? endpoint = null)
        : this(endpoint is null ? new LazarusOptions() : new LazarusOptions { Endpoint = endpoint })
    {
    }

    public LazarusBridge(LazarusOptions options)
    {
        Options = options;
        _connection = new Connection(options);
        _outbox = new Outbox(_connection, options.MaxQueuedBytes);
        _ = Task.Run(() => _outbox.RunAsync(_stopping.Token));
        AppDomain.CurrentDomain.ProcessExit += OnExit;
    }

    internal LazarusOptions Options { get; }

    /// <summary>Events that were refused as invalid, or that found the queue full.</summary>
    public long Dropped => _outbox.Dropped;

    /// <summary>Queues the event and returns its id.</summary>
    public string Report(LazarusError error)
    {
        ArgumentNullException.ThrowIfNull(error);
        try
        {
            _outbox.Add(Connection.Encode(error with
            {
                Component = error.Component ?? Options.Component,
                Instance = error.Instance ?? Options.Instance,
                Environment = error.Environment ?? Options.Environment,
                Message = Bounded.Text(error.Message)!,
                StackTrace = Bounded.Text(error.StackTrace),
                Context = Bounded.Context(error.Context),
            }));
        }
        catch (Exception problem)
        {
            _outbox.Drop(1, problem.Message);
        }
        return error.Id;
    }

    /// <summary>Queues the error. The task is complete at once, and gives the event's id.</summary>
    public Task<string> ForwardErrorAsync(P4nth30nError error) => Task.FromResult(Report(error.ToEvent()));

    /// <summary>
    /// Asks for a remedy, which passes the same safety rules as any other. Lazarus answers within
    /// about 30 seconds; if it is down, the result is a failure that says so.
    /// </summary>
    public async Task<HealingResult> RequestHealingAsync(
        string errorId, HealingActionType action, CancellationToken cancel = default)
    {
        // The event that this names may still be in the queue.
        await _outbox.FlushAsync(ExitWait, cancel).ConfigureAwait(false);
        var request = Connection.Encode(new { errorId, action });
        var reply = await _connection.AskAsync("/heal", request, 45, cancel).ConfigureAwait(false);
        try
        {
            return reply.Status == 0
                ? HealingResult.Failed(reply.Problem)
                : reply.Body.Deserialize<HealingResult>(Connection.Json)!;
        }
        catch (JsonException)
        {
            return HealingResult.Failed(reply.Problem);
        }
    }

    /// <summary>Says that the component is alive. False if Lazarus did not hear it.</summary>
    public Task<bool> HeartbeatAsync() => SignalAsync("HEARTBEAT", null);

    /// <summary>Says that an agent finished a task. False if Lazarus did not hear it.</summary>
    public Task<bool> AgentSuccessAsync(string agentName, string? taskId = null) =>
        SignalAsync("AGENT_SUCCESS", new { agentName, taskId });

    /// <summary>Carries out directives for these targets (by default the component) until disposed.</summary>
    public void Listen(IReadOnlyDictionary<string, DirectiveHandler> handlers, params string[] targets)
    {
        var byName = new Dictionary<string, DirectiveHandler>(handlers, StringComparer.OrdinalIgnoreCase);
        var listener = new DirectiveListener(_connection, byName, targets is [] ? [Options.Component] : targets);
        _ = Task.Run(() => listener.RunAsync(_stopping.Token));
    }

    /// <summary>True once Lazarus has answered for every event so far; false if the time ran out.</summary>
    public Task<bool> FlushAsync(TimeSpan timeout) => _outbox.FlushAsync(timeout, _stopping.Token);

    /// <summary>Waits up to two seconds for queued events to leave.</summary>
    public async ValueTask DisposeAsync()
    {
        if (Interlocked.Exchange(ref _disposed, 1) == 1)
            return;
        AppDomain.CurrentDomain.ProcessExit -= OnExit;
        if (!await FlushAsync(ExitWait).ConfigureAwait(false))
            _connection.Warn("Lazarus did not take the last events before the bridge closed; they are lost");
        await _stopping.CancelAsync().ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        _connection.Dispose();
    }

    // The limit holds even when the thread pool is starved.
    public void Dispose() => DisposeAsync().AsTask().Wait(ExitWait + TimeSpan.FromSeconds(1));

    private void OnExit(object? sender, EventArgs args) => Dispose();

    private async Task<bool> SignalAsync(string type, object? context)
    {
        var signal = Connection.Encode(new { type, Options.Component, Options.Instance, Options.Environment, context });
        return (await _connection.AskAsync("/signals", signal, 5, _stopping.Token).ConfigureAwait(false)).Ok;
    }
}
