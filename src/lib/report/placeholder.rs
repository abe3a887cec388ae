//! What firmware gives when its maker has filled in no serial number or UUID.

const FILLERS: &str = "Not Specified|Not Applicable|Not Available|Not Present|Not Settable|None|Unknown|NA|N/A|\
    Default string|System Serial Number|Chassis Serial Number|To be filled by O.E.M.|\
    0123456789|123456789|1234567890|03000200-0400-0500-0006-000700080009|\
    00020003-0004-0005-0006-000700080009|12345678-1234-5678-90ab-cddeefaabbcc";

/// Many machines have each of these, so none of them names one.
pub fn is_placeholder(name: &str) -> bool {
    let mut marks = name.bytes().filter(u8::is_ascii_alphanumeric);
    let first = marks.next();
    marks.all(|mark| Some(mark) == first)
        || (FILLERS.split('|')).any(|filler| filler.eq_ignore_ascii_case(name.trim()))
}
