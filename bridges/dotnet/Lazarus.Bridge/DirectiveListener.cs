using System.Text.Json;

namespace Lazarus;

/// <summary>Long-polls for directives, runs each one's handler and says how it went.</summary>
internal sealed class DirectiveListener(
    Connection connection, IReadOnlyDictionary<string, DirectiveHandler> handlers, string[] targets)
{
    private const int WaitSeconds = 25;
    private const int MaxRunning = 16;

    private readonly SemaphoreSlim _slots = new(MaxRunning);

    public async Task RunAsync(CancellationToken stopping)
    {
        var path = $"/directives?wait={WaitSeconds}"
            + string.Concat(targets.Select(target => $"&target={Uri.EscapeDataString(target)}"));
        var failures = 0;
        while (!stopping.IsCancellationRequested)
        {
            var reply = await connection.AskAsync(path, null, WaitSeconds + 10, stopping);
            var directives = Read(reply);
            failures = directives is null ? failures + 1 : 0;
            if (failures == 1 && !stopping.IsCancellationRequested)
                connection.Warn($"Cannot fetch directives from Lazarus ({reply.Problem})");
            foreach (var directive in directives ?? [])
                _ = Task.Run(() => AnswerAsync(directive, stopping), CancellationToken.None);
            // A server that is shutting down answers at once; do not spin on it.
            if (directives is null or [])
                await Connection.BackOffAsync(failures, stopping);
        }
    }

    private static Directive[]? Read(Reply reply)
    {
        try
        {
            return reply.Ok ? reply.Body.GetProperty("items").Deserialize<Directive[]>(Connection.Json) : null;
        }
        catch (Exception error) when (error is JsonException or KeyNotFoundException)
        {
            return null;
        }
    }

    private async Task AnswerAsync(Directive directive, CancellationToken stopping)
    {
        var result = await CarryOutAsync(directive, stopping);
        var body = Connection.Encode(new
        {
            result.Success,
            Message = Bounded.Text(result.Message),
            Error = Bounded.Text(result.Error),
            Metadata = Bounded.Context(result.Metadata),
        });
        for (var failures = 0; !stopping.IsCancellationRequested; failures++)
        {
            var reply = await connection.AskAsync($"/directives/{Uri.EscapeDataString(directive.Id)}", body, 5, stopping);
            if (reply.Ok)
                return;
            if (reply.Status is > 0 and < 500 || failures == 6)
            {
                connection.Warn($"Lazarus did not take the answer to {directive.Name} ({reply.Problem})");
                return;
            }
            await Connection.BackOffAsync(failures, stopping);
        }
    }

    private async Task<HealingResult> CarryOutAsync(Directive directive, CancellationToken stopping)
    {
        if (!handlers.TryGetValue(directive.Name, out var handler))
            return HealingResult.Failed($"the application has no handler for {directive.Name}");
        if (!_slots.Wait(0, CancellationToken.None))
            return HealingResult.Failed($"{MaxRunning} earlier directives are still running");
        try
        {
            return await handler(directive, stopping) ?? HealingResult.Failed("the handler returned null");
        }
        catch (Exception error)
        {
            return HealingResult.Failed($"{error.GetType().FullName}: {error.Message}");
        }
        finally
        {
            _slots.Release();
        }
    }
}
