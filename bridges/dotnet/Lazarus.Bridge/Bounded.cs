using System.Text.Json;

namespace Lazarus;

/// <summary>Cuts what the application hands over to what the server takes, so no event is lost to it.</summary>
internal static class Bounded
{
    private const int MaxText = 32_000;
    private const int MaxContextBytes = 200_000;

    // Leaves room for the levels of the event around it.
    private static readonly JsonSerializerOptions Shallow = new(Connection.Json) { MaxDepth = 16 };

    // A trace says most at its two ends.
    public static string? Text(string? text) =>
        text is { Length: > MaxText } ? $"{text[..(MaxText / 2)]}\n…\n{text[^(MaxText / 2)..]}" : text;

    public static Dictionary<string, object?> Context(IReadOnlyDictionary<string, object?>? context)
    {
        var (kept, room) = (new Dictionary<string, object?>(), MaxContextBytes);
        foreach (var (key, value) in context?.Take(100) ?? [])
        {
            if (value is not null && Encode(value) is { } json && json.Length <= room)
            {
                kept[key] = JsonSerializer.Deserialize<JsonElement>(json);
                room -= json.Length;
            }
            else if (value is not null)
                kept[key] = $"<{value.GetType().Name}>";
        }
        return kept;
    }

    private static byte[]? Encode(object value)
    {
        try
        {
            return JsonSerializer.SerializeToUtf8Bytes(value, Shallow);
        }
        catch (Exception)
        {
            // A cycle, a getter that throws, or a type that JSON cannot hold.
            return null;
        }
    }
}
