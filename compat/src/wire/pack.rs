//! MessagePack as Salt writes it: bytes may be marked as text, and text as bytes.

use brine_proto::Value;
use brine_proto::value::NESTING_MAX;
use rmp::Marker;
use rmp::encode::{self, ValueWriteError};

use crate::Refused;

/// One byte can decode to a hundred, so sizes alone do not bound memory. A stranger may send this many items.
pub const STRANGER_ITEMS_MAX: usize = 4096;
pub const ITEMS_MAX: usize = 4 << 20;

const CUT_SHORT: Refused = Refused("the message is cut short");
const TOO_MANY_ITEMS: Refused = Refused("the message has too many items");
/// Salt's extension for a date and time, which it writes as text.
const DATETIME: u8 = 78;

enum Token<'a> {
    Scalar(Value),
    Octets(&'a [u8]),
    List(usize),
    Map(usize),
}

fn take<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8], Refused> {
    input.split_off(..count).ok_or(CUT_SHORT)
}

fn unsigned(input: &mut &[u8], width: usize) -> Result<u64, Refused> {
    Ok(take(input, width)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

fn signed(input: &mut &[u8], width: usize) -> Result<i64, Refused> {
    let unused = 64 - 8 * width;
    Ok(((unsigned(input, width)? << unused) as i64) >> unused)
}

fn length(input: &mut &[u8], width: usize) -> Result<usize, Refused> {
    Ok(unsigned(input, width)? as usize)
}

fn octets_after<'a>(input: &mut &'a [u8], width: usize) -> Result<Token<'a>, Refused> {
    let count = length(input, width)?;
    take(input, count).map(Token::Octets)
}

/// Other extensions, such as Salt's "not set", have no counterpart.
fn extension<'a>(input: &mut &'a [u8], count: usize) -> Result<Token<'a>, Refused> {
    let (kind, data) = (take(input, 1)?[0], take(input, count)?);
    Ok(if kind == DATETIME { Token::Octets(data) } else { Token::Scalar(Value::Null) })
}

fn token<'a>(input: &mut &'a [u8]) -> Result<Token<'a>, Refused> {
    let byte = take(input, 1)?[0];
    // Within a family of markers, each has twice the width of the one before.
    let width = |first: Marker| 1usize << (byte - first.to_u8());
    Ok(match Marker::from_u8(byte) {
        Marker::Null => Token::Scalar(Value::Null),
        Marker::True => Token::Scalar(true.into()),
        Marker::False => Token::Scalar(false.into()),
        Marker::FixPos(number) => Token::Scalar(Value::Int(number.into())),
        Marker::FixNeg(number) => Token::Scalar(Value::Int(number.into())),
        Marker::U8 | Marker::U16 | Marker::U32 | Marker::U64 => {
            Token::Scalar(unsigned(input, width(Marker::U8))?.into())
        }
        Marker::I8 | Marker::I16 | Marker::I32 | Marker::I64 => {
            Token::Scalar(signed(input, width(Marker::I8))?.into())
        }
        Marker::F32 => Token::Scalar(f64::from(f32::from_bits(unsigned(input, 4)? as u32)).into()),
        Marker::F64 => Token::Scalar(f64::from_bits(unsigned(input, 8)?).into()),
        Marker::FixStr(count) => Token::Octets(take(input, count.into())?),
        Marker::Str8 | Marker::Str16 | Marker::Str32 => octets_after(input, width(Marker::Str8))?,
        Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => octets_after(input, width(Marker::Bin8))?,
        Marker::FixArray(count) => Token::List(count.into()),
        Marker::Array16 | Marker::Array32 => Token::List(length(input, 2 * width(Marker::Array16))?),
        Marker::FixMap(count) => Token::Map(count.into()),
        Marker::Map16 | Marker::Map32 => Token::Map(length(input, 2 * width(Marker::Map16))?),
        Marker::FixExt1 | Marker::FixExt2 | Marker::FixExt4 | Marker::FixExt8 | Marker::FixExt16 => {
            extension(input, width(Marker::FixExt1))?
        }
        Marker::Ext8 | Marker::Ext16 | Marker::Ext32 => {
            let count = length(input, width(Marker::Ext8))?;
            extension(input, count)?
        }
        Marker::Reserved => return Err(Refused("the message is not MessagePack")),
    })
}

/// As in Salt, whatever is UTF-8 is text.
pub fn decode(mut input: &[u8], mut items_max: usize) -> Result<Value, Refused> {
    let value = read(&mut input, &mut items_max, 0)?;
    if input.is_empty() { Ok(value) } else { Err(Refused("the message goes on after its end")) }
}

fn read(input: &mut &[u8], items_left: &mut usize, depth: usize) -> Result<Value, Refused> {
    *items_left = items_left.checked_sub(1).ok_or(TOO_MANY_ITEMS)?;
    if depth >= NESTING_MAX {
        return Err(Refused("the message is nested too deeply"));
    }
    let token = token(input)?;
    let mut inner = || read(input, items_left, depth + 1);
    Ok(match token {
        Token::Scalar(value) => value,
        Token::Octets(bytes) => {
            str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.into()), Value::from)
        }
        Token::List(count) => Value::List((0..count).map(|_| inner()).collect::<Result<_, _>>()?),
        Token::Map(count) => {
            Value::Map((0..count).map(|_| Ok((inner()?, inner()?))).collect::<Result<_, Refused>>()?)
        }
    })
}

/// Finds the end of a stranger's message as its bytes arrive, and looks at each item once.
#[derive(Default)]
pub(super) struct Measure {
    offset: usize,
    seen: usize,
    /// How many items the lists and maps so far have said that they hold.
    promised: usize,
}

impl Measure {
    /// The length of the first message in `arrived`, once all of it is there.
    pub fn of(&mut self, arrived: &[u8]) -> Result<Option<usize>, Refused> {
        while self.seen <= self.promised {
            let mut rest = &arrived[self.offset..];
            let held = match token(&mut rest) {
                Err(CUT_SHORT) => return Ok(None),
                Err(refused) => return Err(refused),
                Ok(Token::List(count)) => count,
                Ok(Token::Map(count)) => count.saturating_mul(2),
                Ok(_) => 0,
            };
            (self.offset, self.seen) = (arrived.len() - rest.len(), self.seen + 1);
            self.promised = self.promised.saturating_add(held);
            if self.promised >= STRANGER_ITEMS_MAX {
                return Err(TOO_MANY_ITEMS);
            }
        }
        Ok(Some(std::mem::take(self).offset))
    }
}

pub fn encode(value: &Value) -> Vec<u8> {
    let mut output = Vec::new();
    write(&mut output, value).expect("a vector takes any bytes");
    output
}

fn write(output: &mut Vec<u8>, value: &Value) -> Result<(), ValueWriteError> {
    match value {
        Value::Null => output.push(Marker::Null.to_u8()),
        Value::Bool(flag) => output.push(if *flag { Marker::True } else { Marker::False }.to_u8()),
        Value::Int(number) => match (u64::try_from(*number), i64::try_from(*number)) {
            (Ok(number), _) => _ = encode::write_uint(output, number)?,
            (_, Ok(number)) => _ = encode::write_sint(output, number)?,
            _ => encode::write_str(output, &number.to_string())?,
        },
        Value::Float(number) => encode::write_f64(output, *number)?,
        Value::Str(text) => encode::write_str(output, text)?,
        Value::Bytes(bytes) => encode::write_bin(output, bytes)?,
        Value::List(items) => {
            encode::write_array_len(output, items.len() as u32)?;
            items.iter().try_for_each(|item| write(output, item))?;
        }
        Value::Map(map) => {
            encode::write_map_len(output, map.len() as u32)?;
            map.iter().flat_map(|(key, item)| [key, item]).try_for_each(|item| write(output, item))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use brine_proto::map;

    use super::*;

    fn sample() -> Value {
        let numbers =
            [0, -1, -33, 200, -200, 70_000, -70_000, i64::MIN.into(), u64::MAX.into()].map(Value::Int);
        let texts = [0, 40, 300, 70_000].map(|count| Value::from("x".repeat(count)));
        map! {
            "numbers" => numbers.to_vec(), "texts" => texts.to_vec(), "long" => vec![Value::Null; 20],
            7 => 1.5, "binary" => Value::Bytes(vec![0xff, 0]), "flags" => vec![true, false],
        }
        .into()
    }

    #[test]
    fn what_is_written_reads_back() {
        assert_eq!(decode(&encode(&sample()), ITEMS_MAX), Ok(sample()));
    }

    #[test]
    fn salts_text_may_be_binary_and_its_times_are_text() {
        assert_eq!(decode(b"\xa2\xff\x00", 1), Ok(Value::Bytes(vec![0xff, 0])));
        assert_eq!(decode(b"\xd6\x4e2026", 1), Ok("2026".into()));
    }

    #[test]
    fn a_message_is_measured_however_it_is_split() {
        let (message, mut measure) = (encode(&sample()), Measure::default());
        assert!((0..message.len()).all(|arrived| measure.of(&message[..arrived]) == Ok(None)));
        assert_eq!(measure.of(&message.repeat(2)), Ok(Some(message.len())));
    }

    #[test]
    fn small_messages_cannot_ask_for_much_memory_or_stack() {
        assert_eq!(decode(b"\xdd\xff\xff\xff\xff", ITEMS_MAX), Err(CUT_SHORT));
        assert_eq!(Measure::default().of(b"\xdd\xff\xff\xff\xff"), Err(TOO_MANY_ITEMS));
        assert_eq!(decode(&encode(&vec![1; 10].into()), 10), Err(TOO_MANY_ITEMS));
        assert_eq!(decode(&[0x91; 100_000], ITEMS_MAX), Err(Refused("the message is nested too deeply")));
    }
}
