// Reports a lost browser connection as the component H4ND, and reconnects when Lazarus says so.
using Lazarus;

await using var bridge = new LazarusBridge(new LazarusOptions
{
    Component = "H4ND",
    OnWarning = Console.Error.WriteLine,
});
new ErrorForwarder(bridge).CaptureUnhandled();

bridge.Listen(new Dictionary<string, DirectiveHandler>
{
    ["CDP_RECONNECT"] = (directive, stopping) =>
    {
        Console.WriteLine($"{directive.Name} for {directive.Target}");
        return Task.FromResult(HealingResult.Done("reconnected"));
    },
});

var id = await bridge.ForwardErrorAsync(new P4nth30nError
{
    Type = P4nth30nErrorType.CDPDisconnect,
    Message = "CDP connection closed unexpectedly",
    SessionId = "session-7",
});
Console.WriteLine($"Reported {id}. Press Enter to stop.");
Console.ReadLine();
