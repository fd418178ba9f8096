using System.Text.Json;

namespace Lazarus;

/// <summary>One event. Only the message is required.</summary>
public sealed record LazarusError
{
    /// <summary>Makes a resend harmless, and names the event in a healing request.</summary>
    public string Id { get; init; } = Guid.NewGuid().ToString("N");
    public string? Source { get; init; }
    public string? Component { get; init; }
    public string? Instance { get; init; }
    public string? Environment { get; init; }
    /// <summary>UNKNOWN lets Lazarus infer the type from the message and the trace.</summary>
    public ErrorType Type { get; init; } = ErrorType.UNKNOWN;
    public ErrorSeverity Severity { get; init; } = ErrorSeverity.ERROR;
    public required string Message { get; init; }
    public string? StackTrace { get; init; }
    public IReadOnlyDictionary<string, object?>? Context { get; init; }
    public string? Fingerprint { get; init; }
    public string? CorrelationId { get; init; }
    public DateTimeOffset OccurredAt { get; init; } = DateTimeOffset.UtcNow;
}

public enum P4nth30nErrorType
{
    Unknown,
    CDPDisconnect,
    SessionExpired,
    ChromeCrash,
    MongoUnreachable,
    AgentCrash,
    DecisionBug,
}

/// <summary>An error in the terms of a P4NTH30N component.</summary>
public sealed record P4nth30nError
{
    public string? Component { get; init; }
    public P4nth30nErrorType Type { get; init; }
    public ErrorSeverity Severity { get; init; } = ErrorSeverity.ERROR;
    public required string Message { get; init; }
    public string? StackTrace { get; init; }
    public int? ChromePid { get; init; }
    public string? SessionId { get; init; }
    public string? DecisionId { get; init; }
    public string? AgentName { get; init; }

    internal LazarusError ToEvent() => new()
    {
        Source = "P4NTH30N",
        Component = Component,
        Type = Type switch
        {
            P4nth30nErrorType.CDPDisconnect => ErrorType.CDP_DISCONNECT,
            P4nth30nErrorType.SessionExpired => ErrorType.SESSION_EXPIRED,
            P4nth30nErrorType.ChromeCrash => ErrorType.CHROME_CRASH,
            P4nth30nErrorType.MongoUnreachable => ErrorType.MONGO_UNREACHABLE,
            P4nth30nErrorType.AgentCrash => ErrorType.AGENT_CRASH,
            P4nth30nErrorType.DecisionBug => ErrorType.DECISION_BUG,
            _ => ErrorType.UNKNOWN,
        },
        Severity = Severity,
        Message = Message,
        StackTrace = StackTrace,
        Context = new Dictionary<string, object?>
        {
            ["chromePid"] = ChromePid,
            ["sessionId"] = SessionId,
            ["decisionId"] = DecisionId,
            ["agentName"] = AgentName,
        },
    };
}

/// <summary>How a remedy went: Lazarus's answer to a request, or a handler's to a directive.</summary>
public sealed record HealingResult
{
    public bool Success { get; init; }
    public string? Message { get; init; }
    public string? Error { get; init; }
    public bool Escalate { get; init; }
    public IReadOnlyDictionary<string, object?>? Metadata { get; init; }

    public static HealingResult Done(string? message = null) => new() { Success = true, Message = message };

    public static HealingResult Failed(string error) => new() { Error = error };
}

/// <summary>A remedy that Lazarus asks the application to carry out.</summary>
public sealed record Directive(
    string Id,
    string Target,
    string Name,
    IReadOnlyDictionary<string, JsonElement> Arguments,
    DateTimeOffset ExpiresAt);

/// <summary>The token is cancelled when the bridge is disposed.</summary>
public delegate Task<HealingResult> DirectiveHandler(Directive directive, CancellationToken stopping);

public sealed record LazarusOptions
{
    public string Endpoint { get; init; } = Variable("LAZARUS_URL") ?? "http://localhost:7734";
    // Not readable from outside, so that printing the options does not print it.
    public string? Token { internal get; init; } = Variable("LAZARUS_INGEST_TOKEN");
    public string Component { get; init; } = AppDomain.CurrentDomain.FriendlyName;
    public string Instance { get; init; } = System.Environment.MachineName;
    public string? Environment { get; init; } = Variable("LAZARUS_ENVIRONMENT");
    /// <summary>How much waits in memory while Lazarus is away. Past it, new events are dropped.</summary>
    public int MaxQueuedBytes { get; init; } = 16 * 1024 * 1024;
    /// <summary>Hears of the bridge's own troubles, such as an outage or a refused event.</summary>
    public Action<string>? OnWarning { get; init; }

    public override string ToString() => $"Lazarus at {Endpoint}, as {Component}";

    private static string? Variable(string name) =>
        System.Environment.GetEnvironmentVariable(name)?.Trim() is { Length: > 0 } value ? value : null;
}
